// Each core limit, just under and just over, against a real daemon whose heap is capped.
import { once } from "node:events"
import { connect } from "node:net"
import { createInterface } from "node:readline"
import { afterAll, beforeAll, expect, it } from "vitest"
import { memoryOf } from "../../bench/support.ts"
import { limits } from "../../src/domain/limits.ts"
import { busyClient } from "../support/busyClient.ts"
import { eventually, scratchUser } from "../support/scratch.ts"

const MiB = 2 ** 20
const user = scratchUser({ env: { NODE_OPTIONS: "--max-old-space-size=512" } })
let call
let pid

async function start() {
  await user.ok(["ls"])
  pid = await user.daemonPid()
  call = (await busyClient(user.socket)).call
}
const restart = () => user.ok(["daemon", "stop"]).then(start)
const newChat = (name) => call("session/new", { cwd: user.project, harness: "alpha", name })
const prompt = (sessionId, text) => call("session/prompt", { sessionId, text })
const peak = () => memoryOf(pid, "VmHWM")

beforeAll(start, 60_000)
afterAll(user.dispose, 60_000)

/** Sends the pieces of one line, and gives the answer. The connection must still work afterwards. */
async function exchange(pieces) {
  const socket = connect(user.socket)
  const replies = []
  createInterface({ input: socket }).on("line", (line) => replies.push(JSON.parse(line)))
  for (const piece of pieces) if (!socket.write(piece)) await once(socket, "drain")
  socket.write('\n{"id":"after","method":"_acpmux/status"}\n')
  await eventually(
    () => replies.some(({ id }) => id === "after") && replies.some(({ id }) => id !== "after" && id !== undefined),
  )
  socket.destroy()
  return replies.find(({ id }) => id !== "after" && id !== undefined)
}

const status = (extra) => `{"id":1,"method":"_acpmux/status","extra":${extra}}`
const nested = (levels) => "[".repeat(levels) + "]".repeat(levels)
const ofSize = (bytes) => status(`"${"x".repeat(bytes - status('""').length)}"`)

it("drops a message that never ends as it arrives, and refuses deep nesting before parsing it", async () => {
  const before = peak()
  expect((await exchange(Array(400).fill(Buffer.alloc(MiB, "x")))).error.data.reason).toBe("message.too_large")
  expect((await exchange([nested(7 * MiB)])).error.message).toContain("256 levels")
  expect(peak() - before).toBeLessThan(150)
})

it("takes a message of 15 MiB and JSON of 256 levels from a client, and no more", async () => {
  expect(await exchange([ofSize(limits.messageBytes)])).toHaveProperty("result")
  expect((await exchange([ofSize(limits.messageBytes + 1)])).error.data).toMatchObject({ limit: 15 * MiB })
  expect(await exchange([status(nested(limits.jsonDepth - 1))])).toHaveProperty("result")
  expect((await exchange([status(nested(limits.jsonDepth))])).error.message).toContain("256 levels")
})

it("takes the same from an agent, and can read it again after a restart", async () => {
  await newChat("wide")
  const note = (levels) => `!junk {"method":"x/deep","params":${nested(levels - 1)}}`
  await prompt("wide", `${note(limits.jsonDepth)}\n${note(limits.jsonDepth + 1)}\n!chunks 1 ${14 * MiB}`)
  await expect(prompt("wide", `!chunks 1 ${limits.messageBytes}`)).rejects.toThrow("at most 15 MiB")
  await restart()
  const only = async (kind) => (await call("_acpmux/events", { sessionId: "wide", kinds: [kind] })).events
  expect(await only("x/deep")).toHaveLength(1)
  expect(await only("stderr")).toMatchObject([{ msg: { problem: expect.stringContaining("256 levels") } }])
  expect((await only("agent_message_chunk")).map(({ msg }) => msg.params.update.content.text.length)).toEqual([
    14 * MiB,
  ])
  await prompt("wide", "still there")
})

it("queues 1,000 prompts in a chat, refuses the next, and keeps them in order over a restart", async () => {
  await newChat("busy")
  let accepted = 0
  const sender = await busyClient(user.socket, ({ method }) => method === "_acpmux/prompt_accepted" && accepted++)
  const send = (text) => sender.call("session/prompt", { sessionId: "busy", text }).catch((error) => error)
  void send("!wait")
  await eventually(() => accepted === 1)
  const answers = Array.from({ length: limits.queuedPrompts + 1 }, (_, index) => send(`prompt ${index}`))
  expect((await Promise.race(answers)).data).toMatchObject({ reason: "queue.full", limit: 1000 })
  await eventually(() => accepted === 1001)
  await restart()
  const { queue } = await call("_acpmux/info", { sessionId: "busy" })
  expect(queue.map((item) => item.prompt)).toEqual(Array.from({ length: 1000 }, (_, index) => `prompt ${index}`))
})

it("refuses a prompt whose record would be too long to read again", async () => {
  await newChat("swollen")
  void prompt("swollen", "!wait").catch(() => {})
  await eventually(async () => (await call("_acpmux/info", { sessionId: "swollen" })).turn)
  // Each of these bytes becomes three, and a queued prompt is recorded twice.
  const start = '{"id":1,"method":"session/prompt","params":{"sessionId":"swollen","text":"'
  expect((await exchange([start, Buffer.alloc(11 * MiB, 0xff), '"}}'])).error.message).toContain("at most 64 MiB")
  expect((await call("_acpmux/damage")).damaged).toEqual([])
})

it("lists every chat, however large their summaries are", async () => {
  await restart()
  for (const [name, sizes] of Object.entries({ big: [6], bigger: [7], biggest: [9, 9] })) {
    await newChat(name)
    for (const [index, size] of sizes.entries()) {
      await call("_acpmux/tag", { sessionId: name, set: { [index]: "x".repeat(size * MiB) } }).catch(() => {})
    }
  }
  expect((await user.ok(["ls", "-q"])).stdout.split("\n")).toEqual(expect.arrayContaining(["big", "bigger", "biggest"]))
  for (const sessionId of ["big", "bigger", "biggest"]) await call("session/delete", { sessionId })
})

it("stops reading from a client that asks for gigabytes and reads none, and goes on once it does", async () => {
  await newChat("long")
  await prompt("long", "!chunks 10 100000")
  await restart()
  const before = peak()
  const greedy = await busyClient(user.socket)
  greedy.socket.pause()
  const pages = Array.from({ length: 2000 }, () => greedy.call("_acpmux/events", { sessionId: "long" }).catch(() => {}))
  // Each of these takes its turn among the others, so by the end the daemon has had time for many of them.
  for (let turn = 0; turn < 60; turn++) await call("_acpmux/events", { sessionId: "long" })
  expect(peak() - before).toBeLessThan(300)
  greedy.socket.resume()
  expect((await pages[100]).hasMore).toBe(false)
  greedy.socket.destroy()
})
