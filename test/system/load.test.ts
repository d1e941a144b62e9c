// A real daemon under load. How fast it is stands in bench/cases/load.ts; this checks that nothing is dropped.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { memoryOf } from "../../bench/support.ts"
import { busyClient } from "../support/busyClient.ts"
import { eventually, scratchUser, scripted } from "../support/scratch.ts"
import { storeChats } from "../support/storedChats.ts"

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index))

function newUser(options) {
  const user = scratchUser(options)
  onTestFinished(user.dispose, 120_000)
  return user
}

/** Follows chats, and counts each one's chunks for as long as they come in order. */
async function follow(user, sessionIds) {
  const counts = new Map(sessionIds.map((sessionId) => [sessionId, 0]))
  const follower = { counts, lagged: 0, outOfOrder: 0 }
  const { call, socket } = await busyClient(user.socket, ({ method, params }) => {
    if (method === "_acpmux/lagged") follower.lagged++
    if (method !== "session/update") return
    if (Number.parseInt(params.update.content.text, 10) !== counts.get(params.sessionId)) follower.outOfOrder++
    counts.set(params.sessionId, counts.get(params.sessionId) + 1)
  })
  for (const sessionId of sessionIds) await call("_acpmux/attach", { sessionId })
  return Object.assign(follower, { socket, call })
}

it("streams 50 agents to 200 clients past one that does not read and an agent that never starts", async () => {
  const harnesses = { alpha: scripted("alpha"), mute: scripted("mute", "--mute") }
  const user = newUser({ config: { harnesses, agents: { startSeconds: 600 } } })
  await user.ok(["ls"])
  const open = async (harness) => {
    const { call, socket } = await busyClient(user.socket)
    return (await call("session/new", { cwd: user.project, harness }).finally(() => socket.destroy())).sessionId
  }
  let hasMuteEnded = false
  open("mute").catch(() => (hasMuteEnded = true))
  const ids = await Promise.all(many(50, () => open("alpha")))
  const readers = await Promise.all(many(199, (index) => follow(user, [ids[index % 50]])))
  const stalled = await follow(user, ids)
  stalled.socket.pause()

  // Twice what may wait for one client.
  const chunks = 320
  await Promise.all(
    ids.map((sessionId, index) => readers[index].call("session/prompt", { sessionId, text: `!chunks ${chunks} 4000` })),
  )
  const hasAll = ({ counts }) => [...counts.values()].every((count) => count >= chunks)
  await eventually(() => readers.every(hasAll))
  expect(hasMuteEnded).toBe(false)
  expect(memoryOf(await user.daemonPid(), "VmHWM")).toBeLessThan(600)

  stalled.socket.resume()
  await eventually(() => hasAll(stalled), 120_000)
  expect(stalled.lagged).toBeGreaterThan(0)
  expect(readers.filter(({ lagged }) => lagged > 0)).toEqual([])
  for (const { counts, outOfOrder } of [stalled, ...readers]) {
    expect([outOfOrder, new Set(counts.values())]).toEqual([0, new Set([chunks])])
  }
}, 300_000)

it("holds a client's output up to 32 MiB, and past that in the log alone", async () => {
  const user = newUser()
  await user.ok(["run", "-a", "alpha", "--name", "work", "!sleep 0"])
  const [{ sessionId }] = (await user.json(["ls"])).sessions
  const pid = await user.daemonPid()
  for (const [megabytes, lagged] of [
    [31, 0],
    [35, 1],
    [500, 1],
  ]) {
    const stalled = await follow(user, [sessionId])
    stalled.socket.pause()
    await user.ok(["send", "work", `!chunks ${megabytes * 4} ${2 ** 18}`, "--no-wait"])
    await eventually(async () => (await user.json(["ls"])).sessions[0].status === "ready", 120_000)
    if (megabytes < 100) {
      stalled.socket.resume()
      await eventually(() => stalled.counts.get(sessionId) === megabytes * 4)
      expect(stalled).toMatchObject({ lagged, outOfOrder: 0 })
    }
    stalled.socket.destroy()
  }
  expect(memoryOf(pid, "VmHWM")).toBeLessThan(400)
}, 300_000)

it("finds, lists and adds to 10,000 stored chats", async () => {
  const user = newUser()
  await storeChats(user, 10_000)
  expect(new Set((await user.ok(["ls", "-q"])).stdout.trim().split("\n")).size).toBe(10_000)
  expect(memoryOf(await user.daemonPid(), "VmHWM")).toBeLessThan(500)
  await user.ok(["daemon", "stop"])
  expect((await user.run(["run", "-a", "alpha", "--name", "chat-9998", "hello"])).stderr).toContain("exists")
  expect((await user.ok(["send", "chat-9998", "!say again"])).stdout).toContain("again")
}, 300_000)

it("opens a chat of a million events that its snapshot knows nothing of, and pages anywhere in it", async () => {
  const user = newUser()
  await user.ok(["run", "-a", "alpha", "--name", "long", "hello"])
  await user.ok(["daemon", "stop"])
  const [{ sessionId, lastSeq }] = (await user.json(["ls"])).sessions
  await user.ok(["daemon", "stop"])
  const update = '{"params":{"update":{"content":{"type":"text","text":"a few words of a reply"}}}}'
  for (let segment = 0; segment < 20; segment++) {
    const record = (index) =>
      `{"seq":${lastSeq + segment * 50_000 + index + 1},"at":1,"dir":"in","kind":"agent_message_chunk","msg":${update}}\n`
    const name = `${String(segment + 2).padStart(6, "0")}.ndjson`
    writeFileSync(join(user.acpmuxHome, "sessions", sessionId, "events", name), many(50_000, record).join(""))
  }

  await user.ok(["ls"])
  const { call } = await busyClient(user.socket)
  const numbers = async (method, query) =>
    (await call(method, { sessionId, limit: 3, ...query })).events.map(({ seq }) => seq - lastSeq)
  expect(await numbers("_acpmux/attach", {})).toEqual([999_998, 999_999, 1_000_000])
  expect(await numbers("_acpmux/events", { afterSeq: lastSeq + 499_999 })).toEqual([500_000, 500_001, 500_002])
  expect(await numbers("_acpmux/events", { beforeSeq: lastSeq + 250_002 })).toEqual([249_999, 250_000, 250_001])
  expect(memoryOf(await user.daemonPid(), "VmHWM")).toBeLessThan(250)
}, 300_000)
