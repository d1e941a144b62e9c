// A large home, a long chat, and many chats that stream at once.
import { setTimeout as sleep } from "node:timers/promises"
import { busyClient, talk } from "../../test/support/busyClient.ts"
import { scratchUser } from "../../test/support/scratch.ts"
import { storeChats } from "../../test/support/storedChats.ts"
import { idleMemoryOf, median, memoryOf, ms, race, report, timed } from "../support.ts"

const times = (value, base) => `${ms(value)}, ${(value / base).toFixed(1)}x`
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index))

async function withUsers(count, use) {
  const users = many(count, () => scratchUser())
  try {
    await use(...users)
  } finally {
    for (const user of users) await user.dispose()
  }
}

async function largeHome(small, large) {
  await storeChats(large, 10_000)
  await large.ok(["ls"])
  /** Each command finds no daemon, and starts one. */
  async function cold(...commands) {
    const samples = commands.map(() => [])
    for (let run = 0; run < 5; run++) {
      for (const [index, [user, args]] of commands.entries()) {
        await user.ok(["daemon", "stop"])
        samples[index].push(await timed(() => user.run(args)))
        await user.ok(["daemon", "stop"])
      }
    }
    return samples.map(median)
  }
  const first = ["host", "status"]
  const [empty, full, byName, list] = await cold(
    [small, first],
    [large, first],
    [large, ["show", "chat-5000"]],
    [large, ["ls"]],
  )
  report("Cold start to first answer, empty home", ms(empty))
  report("The same with 10,000 chats", times(full, empty), "within 2x", full <= 2 * empty)
  report("Cold `show NAME`, 10,000 chats", times(byName, empty))
  report("Cold `ls`, 10,000 chats", times(list, empty))

  for (const user of [small, large]) await user.ok(["ls"])
  const each = (memoryOf(await large.daemonPid()) - memoryOf(await small.daemonPid())) / 10_000
  report("Memory for each stored chat", `${Math.round(each * 1024)} KiB`, "under 1 MiB", each < 1)
  const [warmName, warmList] = await race([() => large.ok(["show", "chat-5000"]), () => large.ok(["ls"])], { runs: 5 })
  report("`show NAME` and `ls`, 10,000 chats, daemon running", `${ms(warmName)} and ${ms(warmList)}`)
}

async function longChat(user) {
  await user.ok(["ls"])
  const setUp = await busyClient(user.socket)
  for (const [name, count] of Object.entries({ short: 1000, long: 1_000_000 })) {
    await setUp.call("session/new", { cwd: user.project, harness: "alpha", name })
    await setUp.call("_acpmux/attach", { sessionId: name, kinds: ["mux"], eventStream: true })
    await setUp.call("session/prompt", { sessionId: name, text: `!chunks ${count}` })
  }
  report(
    "Peak memory of the daemon, saving a million events",
    `${Math.round(memoryOf(await user.daemonPid(), "VmHWM"))} MiB`,
  )
  await user.ok(["daemon", "stop"])
  await user.ok(["ls"])
  const { call } = await busyClient(user.socket)
  for (const [name, ask] of Object.entries({
    Attach: (sessionId) => call("_acpmux/attach", { sessionId, limit: 1000 }),
    "Attach with the default page of 2,000": (sessionId) => call("_acpmux/attach", { sessionId }),
    "Newest page": (sessionId) => call("_acpmux/events", { sessionId, beforeSeq: 2 ** 40, limit: 500 }),
  })) {
    const [short, long] = await race([() => ask("short"), () => ask("long")], { runs: 21, warmUp: 3 })
    report(`${name}, a million events beside a thousand`, times(long, short), "within 3x", long <= 3 * short)
  }
}

/** Each chunk is the time at which its agent sent it. `open` gives a way to prompt one of 50 agents. */
async function chunkDelays(open) {
  let delays = []
  const onUpdate = ({ method, params }) => {
    if (method === "session/update")
      delays.push(Number(process.hrtime.bigint() - BigInt(params.update.content.text)) / 1e6)
  }
  const prompts = []
  for (let index = 0; index < 50; index++) prompts.push(await open(onUpdate))
  const stream = (count) =>
    Promise.all(
      prompts.map((prompt, index) =>
        sleep(index * 0.4).then(() => prompt([{ type: "text", text: `!ticks ${count} 20` }])),
      ),
    )
  await stream(100)
  delays = []
  await stream(400)
  delays.sort((a, b) => a - b)
  return { p50: median(delays), p99: delays[Math.floor(delays.length * 0.99)] }
}

const prompter = async (call, session) => {
  const { sessionId } = await call("session/new", session)
  return (prompt) => call("session/prompt", { sessionId, prompt })
}

async function streaming(user) {
  const agents = []
  const direct = await chunkDelays((onUpdate) => {
    const agent = user.spawn(["scripted-agent"])
    agents.push(agent)
    return prompter(talk(agent.stdout, agent.stdin, onUpdate), { cwd: user.project })
  }).finally(() => agents.forEach((agent) => agent.kill()))

  await user.ok(["ls"])
  const relayed = await chunkDelays(async (onUpdate) =>
    prompter((await busyClient(user.socket, onUpdate)).call, { cwd: user.project, harness: "alpha" }),
  )
  const added = relayed.p99 - direct.p99
  const figure = ({ p50, p99 }) => `median ${ms(p50)}, p99 ${ms(p99)}`
  report("A chunk straight from its agent; 50 agents, 50 chunks a second each", figure(direct))
  report("The same through the daemon", `${figure(relayed)}: ${ms(added)} more`, "under 10 ms more", added < 10)
}

async function idleChats(user) {
  await user.ok(["ls"])
  const pid = await user.daemonPid()
  const before = await idleMemoryOf(pid)
  const { call } = await busyClient(user.socket)
  for (let index = 0; index < 100; index++) {
    await (await prompter(call, { cwd: user.project, harness: "alpha" }))([{ type: "text", text: "!chunks 200" }])
  }
  const each = ((await idleMemoryOf(pid)) - before) / 100
  report(
    "Memory for each of 100 idle chats whose agent runs",
    `${Math.round(each * 1024)} KiB`,
    "under 1 MiB",
    each < 1,
  )
}

export async function run() {
  await withUsers(2, largeHome)
  await withUsers(1, longChat)
  await withUsers(1, streaming)
  await withUsers(1, idleChats)
}
