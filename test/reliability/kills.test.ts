// Real processes, killed at seeded moments.
import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { processEntry } from "../../src/layers/system/processTable.ts"
import { fuzzRuns, seeded } from "../brief/support/random.ts"
import { busyClient } from "../support/busyClient.ts"
import { eventually, scratchUser, scripted } from "../support/scratch.ts"

/** Once it is spoken to, it takes a lock on its folder, which stands for its store. A child keeps that lock for good. */
const clinging = `
  read -r first || exit
  exec 9>>store.lock
  flock -w 5 9 || echo "$PWD" >>"$HOME/twins"
  sleep 300 </dev/null >/dev/null 2>&1 &
  echo $$ >agent.pid
  { printf '%s\\n' "$first"; cat; } | "$@"`

const names = ["one", "two"]
const rounds = fuzzRuns(2000) / 200

async function setUp() {
  const harnesses = { alpha: { family: "alpha", argv: ["sh", "-c", clinging, "sh", ...scripted("alpha").argv] } }
  const user = scratchUser({ config: { harnesses } })
  onTestFinished(() => user.run(["ls"]).then(user.dispose))
  await user.ok(["ls"])
  const { call, socket } = await busyClient(user.socket)
  for (const name of names) {
    mkdirSync(join(user.project, name))
    await call("session/new", { cwd: join(user.project, name), harness: "alpha", name })
  }
  socket.destroy()
  return user
}

const textOf = (promptId) => `!chunks 3\n!sleep 1\n!say ${promptId}.`
const send = (call, [sessionId, promptId]) =>
  call("session/prompt", { sessionId, text: textOf(promptId), _meta: { acpmux: { promptId, resend: true } } })

/** Sends prompts, and calls `kill` after a number of notifications. Gives what was acknowledged by then. */
async function disturb(user, prompts, random, kill) {
  const accepted = new Set()
  const completed = new Set()
  let left = 1 + random.below(40)
  let killed
  const { call, socket } = await busyClient(user.socket, ({ method, params }) => {
    if (method === "_acpmux/prompt_accepted") accepted.add(params.promptId)
    if (--left === 0) killed = kill()
  })
  for (const prompt of prompts)
    send(call, prompt).then(
      () => completed.add(prompt[1]),
      () => {},
    )
  await eventually(() => left <= 0)
  await killed
  socket.destroy()
  return { accepted, completed }
}

async function recover(user, prompts, { accepted, completed }) {
  await user.ok(["ls"])
  const { call, socket } = await busyClient(user.socket)
  const recordsOf = async ([sessionId, promptId], kind) =>
    (await call("_acpmux/events", { sessionId, kinds: [kind] })).events.filter(({ msg }) => msg.promptId === promptId)
  for (const prompt of prompts.filter(([, promptId]) => accepted.has(promptId))) {
    const known = [...(await recordsOf(prompt, "queued")), ...(await recordsOf(prompt, "user_message"))]
    expect(known.length, `records of ${prompt}`).toBeGreaterThan(0)
  }

  const resent = Promise.allSettled(prompts.map((prompt) => send(call, prompt)))
  const resume = () => Promise.all(names.map((sessionId) => call("_acpmux/queue_edit", { sessionId, op: "resume" })))
  let isDrained = false
  void resent.then(() => (isDrained = true))
  await eventually(async () => isDrained || !(await resume()))

  const store = join(user.home, ".acpmux-scripted-agent")
  const heard = readdirSync(store).flatMap((file) => readFileSync(join(store, file), "utf8").split("\n"))
  for (const prompt of prompts) {
    const times = heard.filter((line) => line.endsWith(JSON.stringify(textOf(prompt[1])).slice(1))).length
    const statuses = (await recordsOf(prompt, "turn_result")).map(({ msg }) => msg.status)
    expect(times, `times that ${prompt} was sent`).toBeLessThanOrEqual(1)
    expect(statuses.length, `results of ${prompt}`).toBeLessThanOrEqual(1)
    if (completed.has(prompt[1])) expect([times, statuses], `${prompt}`).toEqual([1, ["completed"]])
    else if (accepted.has(prompt[1])) expect(times === 1 || statuses[0] === "failed", `${prompt}`).toBe(true)
  }
  socket.destroy()
}

const victims = {
  async daemon(user) {
    const pid = await user.daemonPid()
    return () => process.kill(pid, "SIGKILL") && eventually(() => processEntry(pid) === undefined)
  },
  agent: (user, random) => () => {
    const leader = Number(readFileSync(join(user.project, random.pick(names), "agent.pid"), "utf8"))
    // The whole group, or only its leader.
    if (leader > 1 && processEntry(leader)?.group === leader) process.kill(random.pick([-leader, leader]), "SIGKILL")
  },
}

it.each(Object.keys(victims))(
  "loses and doubles nothing when the %s is killed, and leaves no agent behind or beside another",
  async (victim) => {
    const user = await setUp()
    for (let round = 0; round < rounds; round++) {
      const random = seeded(round)
      const prompts = names.flatMap((name) => [1, 2, 3, 4].map((number) => [name, `${name}-${round}-${number}`]))
      await recover(user, prompts, await disturb(user, prompts, random, await victims[victim](user, random)))
    }
    await user.ok(["daemon", "stop"])
    expect(existsSync(join(user.home, "twins"))).toBe(false)
    for (const name of names) execFileSync("flock", ["-w", "5", join(user.project, name, "store.lock"), "true"])
  },
  rounds * 20_000,
)
