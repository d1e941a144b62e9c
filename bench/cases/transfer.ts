// A guarded move of a 1 GiB chat between two daemons: half log, half agent store.
import { randomBytes, randomUUID } from "node:crypto"
import { appendFileSync, mkdirSync, readdirSync, readFileSync } from "node:fs"
import { connect } from "node:net"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { projectFolder } from "../../src/harness/claude/projectFolder.ts"
import { finish, scratchUser, scripted } from "../../test/support/scratch.ts"
import { command, median, memoryOf, ms, report, timed } from "../support.ts"

const MiB = 2 ** 20
const halfMiB = Number(process.env.ACPMUX_BENCH_MIB ?? 1024) / 2

/** Appends 8 MiB at a time. Most lines are short, and one in fifty is a long tool output. */
function fill(pathOf, recordOf) {
  for (let block = 0, index = 0; block < halfMiB / 8; block++) {
    let lines = ""
    while (lines.length < 8 * MiB) {
      lines += `${JSON.stringify(recordOf(randomBytes(++index % 50 === 0 ? 12_000 : 300).toString("base64")))}\n`
    }
    appendFileSync(pathOf(block), lines)
  }
}

/** Where each agent keeps a store, and a record of it that holds some text. */
const stores = {
  claude(user, sessionId) {
    let uuid = null
    return {
      path: join(user.home, ".claude", "projects", projectFolder(user.project), `${sessionId}.jsonl`),
      recordOf(text) {
        const parentUuid = uuid
        uuid = randomUUID()
        const message = { role: "assistant", content: [{ type: "text", text }] }
        return { parentUuid, type: "assistant", message, uuid, cwd: user.project, sessionId }
      },
    }
  },
  codex(user, id) {
    let ordinal = 0
    return {
      path: join(user.home, ".codex", "sessions", "2027", "01", "02", `rollout-2027-01-02T10-00-00-${id}.jsonl`),
      recordOf(text) {
        const role = ["assistant", "user", "assistant", "developer"][ordinal % 4]
        const body =
          ordinal === 0
            ? { type: "session_meta", payload: { id, cwd: user.project, base_instructions: { text } } }
            : { type: "response_item", payload: { type: "message", role, content: [{ type: "input_text", text }] } }
        return { timestamp: "2027-01-02T10:00:00.000Z", ordinal: ordinal++, ...body }
      },
    }
  },
}

async function bigChat(user, agent) {
  await user.ok(["run", "-a", agent, "--name", "big", "Hello"])
  const { sessionId, agentSessionId } = await user.json(["show", "big"])
  await user.ok(["daemon", "stop"])

  const folder = join(user.acpmuxHome, "sessions", sessionId)
  let seq = JSON.parse(readFileSync(join(folder, "session.json"), "utf8")).lastSeq
  const segments = readdirSync(join(folder, "events")).length
  fill(
    (block) => join(folder, "events", `${String(segments + block + 1).padStart(6, "0")}.ndjson`),
    (text) => {
      const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text } }
      const msg = { jsonrpc: "2.0", method: "session/update", params: { sessionId: agentSessionId, update } }
      return { seq: ++seq, at: Date.now(), dir: "in", kind: update.sessionUpdate, msg }
    },
  )

  const { path, recordOf } = stores[agent](user, agentSessionId)
  mkdirSync(dirname(path), { recursive: true })
  fill(() => path, recordOf)
  // The daemon reads the new records once. That is no part of the move.
  await user.ok(["show", "big"])
  await user.ok(["daemon", "stop"])
  // Nor is writing them to disk.
  command(["sync", "--file-system", folder], {})
}

/** Prompts another chat of this daemon again and again, and gives the time that each turn took. */
async function keepPrompting(user, isOver) {
  const socket = connect(user.socket)
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]()
  const times = []
  while (!isOver()) {
    const turn = async () => {
      const params = { sessionId: "other", text: "Are you there?" }
      socket.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "session/prompt", params })}\n`)
      let message
      do message = JSON.parse((await lines.next()).value)
      while (message.id !== 1)
      if (message.error) throw new Error(message.error.message)
    }
    times.push(await timed(turn))
    await sleep(50)
  }
  socket.destroy()
  return times
}

async function measure(agent, control) {
  const config = { harnesses: { [agent]: scripted(agent, "--modes", "default,read-only"), alpha: scripted("alpha") } }
  const users = [scratchUser({ config }), scratchUser({ config })]
  const [here, there] = users
  try {
    await bigChat(here, agent)
    for (const user of users) await user.ok(["run", "-a", "alpha", "--name", "other", "Hello"])
    const [source, target] = await Promise.all(users.map((user) => user.daemonPid()))

    const mover = here.spawn(["transfer", "big", "--to", there.socket, "--cwd", there.project, "--control", control])
    const isOver = () => mover.exitCode !== null || mover.signalCode !== null
    const turns = Promise.all(users.map((user) => keepPrompting(user, isOver)))
    let moverPeak = 0
    const sampler = setInterval(() => {
      try {
        moverPeak = memoryOf(mover.pid, "VmHWM")
      } catch {
        // It has just exited.
      }
    }, 20)
    const elapsed = await timed(async () => {
      const { code, stderr } = await finish(mover).finally(() => clearInterval(sampler))
      if (code !== 0) throw new Error(stderr)
    })

    report(
      `Guarded move of ${2 * halfMiB} MiB to a socket, ${agent} under ${control}`,
      `${(elapsed / 1000).toFixed(1)} s`,
    )
    const peaks = {
      "source daemon": memoryOf(source, "VmHWM"),
      mover: moverPeak,
      "target daemon": memoryOf(target, "VmHWM"),
    }
    for (const [name, peak] of Object.entries(peaks)) {
      report(`Peak memory, ${name}`, `${Math.round(peak)} MiB`, "under 200 MiB", peak < 200)
    }
    for (const [index, times] of (await turns).entries()) {
      const figure = `${times.length} turns, median ${ms(median(times))}, slowest ${ms(Math.max(...times))}`
      report(
        `Another chat on the ${["source", "target"][index]} meanwhile`,
        figure,
        "each under 1 s",
        Math.max(...times) < 1000,
      )
    }
  } finally {
    await Promise.all(users.map((user) => user.dispose()))
  }
}

export async function run() {
  await measure("claude", "web")
  await measure("codex", "peer")
}
