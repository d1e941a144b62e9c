// acpmux.transfer.v1 between two daemons, with or without a guard.
import { assert, describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { until } from "../layers/daemon.ts"
import {
  deliver,
  drained,
  holdPrompts,
  invalid,
  land,
  logPath,
  messages,
  move,
  pack,
  refOf,
  refused,
  twoSides,
  usedChat,
  withFiles,
  withSession,
} from "./daemons.ts"
import { parseLines } from "./support.ts"

const packed = Effect.gen(function* () {
  const sides = yield* twoSides()
  const sessionId = yield* usedChat(sides.here, { name: "fix" })
  const bundle = yield* pack(sides.here, sessionId)
  return { ...sides, sessionId, bundle, manifest: bundle.manifest, cwd: sides.there.machine.project }
})

describe("a move", () => {
  it.scoped("keeps the chat's id, name, draft and records, and leaves a closed copy", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here, { name: "fix" })
      yield* here.client.call("_acpmux/draft_set", { sessionId, text: "half a thought" })
      const bundle = yield* pack(here, sessionId)
      const ref = refOf(bundle)
      expect(bundle.manifest).toMatchObject({ schema: "acpmux.transfer.v1", sessionId, session: { harness: "alpha" } })
      expect(bundle.manifest.files).toEqual(withFiles(bundle, {}).manifest.files)
      expect(Object.keys(bundle.files)).toEqual([logPath, "manifest.json", "session.json"])

      const landed = yield* land(there, bundle, undefined, { from: { host: "a" } })
      expect(landed).toMatchObject({ sessionId, name: "fix", status: "idle", remoteOrigin: false, moving: null })
      const sent = parseLines(bundle.files[logPath])
      const events = yield* there.client.events(sessionId)
      expect(events.slice(0, sent.length)).toMatchObject(sent)
      expect(events.slice(sent.length)).toMatchObject([
        { kind: "imported", msg: { nativeRestored: 0 } },
        { kind: "transferred_in", msg: { transferId: ref.transferId, from: { host: "a" } } },
      ])
      expect(yield* there.client.call("_acpmux/draft_get", { sessionId })).toMatchObject({ draft: "half a thought" })

      for (let repeat = 0; repeat < 2; repeat++) {
        expect(yield* here.ask("commit", { ...ref, to: { host: "b" } })).toEqual({ ...ref, committed: true })
      }
      expect(yield* messages(here, sessionId, "transferred")).toEqual([
        { transferId: ref.transferId, to: { host: "b" } },
      ])
      expect(yield* here.client.call("_acpmux/draft_get", { sessionId })).toMatchObject({ draft: null })
      expect(Object.keys(here.filesIn(".acpmux/transfers"))).toEqual([`left-${sessionId}`])
      yield* here.restart
      expect(yield* here.client.info(sessionId)).toMatchObject({ status: "closed", movedTo: { host: "b" } })
      yield* refused(here.ask("abort", ref), "transfer.closed")
      yield* refused(here.ask("begin", { sessionId }), "transfer.moved")
      yield* refused(here.client.peer.request("session/prompt", { sessionId, text: "Hi" }), "transfer.moved")
    }),
  )

  it.scoped("primes an agent that has no store with the chat so far", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here)
      yield* move(here, there, sessionId, "web")
      yield* there.client.prompt(sessionId, "Second prompt")
      expect(there.machine.heard).toEqual([expect.stringMatching(/First prompt.*Second prompt$/s)])
    }),
  )

  it.scoped("starts the queue on the target before the commit, which answers the queue's callers", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here)
      yield* here.client.begin(sessionId, "!wait")
      const waiting = yield* here.client.begin(sessionId, "!say queued")
      const bundle = yield* pack(here, sessionId, { interrupt: true })
      yield* land(there, bundle)
      yield* drained(there, sessionId)
      expect(there.machine.heard).toEqual([expect.stringMatching(/!say queued$/)])

      yield* here.ask("commit", refOf(bundle))
      yield* until(() => waiting.unsafePoll())
      expect(yield* Fiber.join(waiting)).toMatchObject({
        stopReason: "cancelled",
        _meta: { acpmux: { withdrawn: true } },
      })
      expect(here.machine.heard).toEqual(["First prompt", "!wait"])
    }),
  )

  it.scoped("keeps held prompts held, and knows a repeat of a prompt that ran before it", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* here.client.newChat()
      yield* here.client.prompt(sessionId, "Once", { promptId: "once" })
      yield* holdPrompts(here, sessionId, "Later")
      const { queue } = yield* move(here, there, sessionId, "peer")
      expect(queue).toMatchObject([{ prompt: "Later", held: true }])
      const repeat = yield* there.client.prompt(sessionId, "Once", { promptId: "once" })
      expect(repeat._meta.acpmux.duplicate).toBe(true)
      expect(there.machine.heard).toEqual([])
    }),
  )

  it.scoped("makes a clashing name unique, and refuses a chosen one that is taken or invalid", () =>
    Effect.gen(function* () {
      const { there, bundle, cwd } = yield* packed
      yield* there.client.newChat({ name: "fix" })
      const receiveId = yield* deliver(there, bundle)
      for (const name of ["fix", "../up", ""]) yield* invalid(there.ask("finish", { receiveId, cwd, name }))
      expect((yield* there.ask("finish", { receiveId, cwd })).name).toBe("fix-2")
    }),
  )
})

describe("the source", () => {
  it.scoped("takes no write to a frozen chat, also after a restart, and runs its queue after an abort", () =>
    Effect.gen(function* () {
      const { here } = yield* twoSides()
      const sessionId = yield* usedChat(here, { harness: "modal" })
      yield* here.client.begin(sessionId, "!wait")
      yield* here.client.begin(sessionId, "Queued", { promptId: "queued" })
      const { transferId } = yield* here.ask("begin", { sessionId, interrupt: true })
      const writes = {
        "session/prompt": { text: "Hi" },
        "session/set_mode": { modeId: "bold" },
        "session/set_config_option": { configId: "model", value: "large" },
        "session/close": {},
        "session/delete": {},
        "_acpmux/queue_edit": { op: "send_now", promptId: "queued" },
        "_acpmux/queue_remove": { promptId: "queued" },
        "_acpmux/draft_set": { text: "x" },
        "_acpmux/set_policy": { policy: "deny-all" },
        "_acpmux/set_rules": { rules: null },
        "_acpmux/claim": {},
        "_acpmux/transfer_begin": {},
      }
      for (let starts = 0; starts < 2; starts++) {
        for (const [method, params] of Object.entries(writes)) {
          const { data } = yield* refused(here.client.peer.request(method, { sessionId, ...params }), "transfer.moving")
          assert.strictEqual(data.transferId, transferId)
        }
        yield* here.restart
      }
      expect(yield* here.client.info(sessionId)).toMatchObject({ moving: transferId, queued: 1 })
      expect(here.machine.heard).not.toContain("Queued")
      expect((yield* here.ask("read", { transferId, path: "session.json" })).eof).toBe(true)

      expect(yield* here.ask("abort", { sessionId, transferId })).toEqual({ sessionId, transferId, aborted: true })
      yield* drained(here, sessionId)
      expect(here.machine.heard.at(-1)).toBe("Queued")
      expect(here.filesIn(".acpmux/transfers")).toEqual({})
      const again = yield* refused(here.ask("abort", { sessionId, transferId }), "transfer.unknown")
      expect(again).toMatchObject({ code: -32000, data: { transferId: null } })
    }),
  )

  it.scoped("waits two seconds for a running turn, then refuses and leaves it running", () =>
    Effect.gen(function* () {
      const { here } = yield* twoSides()
      const sessionId = yield* usedChat(here)
      yield* here.client.begin(sessionId, "!wait")
      const beginning = yield* Effect.fork(refused(here.ask("begin", { sessionId }), "transfer.busy"))
      yield* until(() => Effect.map(here.client.info(sessionId), ({ moving }) => moving))
      yield* TestClock.adjust("2 seconds")
      yield* Fiber.join(beginning)
      expect(yield* here.client.info(sessionId)).toMatchObject({ moving: null, status: "running" })
    }),
  )

  it.scoped("has a turn that it stopped carried on first, wherever the chat ends up", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here)
      yield* here.client.begin(sessionId, "!wait")
      yield* here.client.begin(sessionId, "Queued")
      const bundle = yield* pack(here, sessionId, { interrupt: true, carryOn: true })
      expect(bundle.manifest.continues).toBe(true)
      yield* land(there, bundle, "peer")
      yield* drained(there, sessionId)
      expect(there.machine.heard).toEqual([expect.stringMatching(/carry on where you left off\.$/), "Queued"])
    }),
  )

  it.scoped("pages a file, and reads nothing that the manifest does not list", () =>
    Effect.gen(function* () {
      const { here, bundle, manifest } = yield* packed
      const read = (params) => here.ask("read", { transferId: manifest.transferId, path: "session.json", ...params })
      const size = Buffer.byteLength(bundle.files["session.json"])
      expect(yield* read({ limit: 0 })).toEqual({ data: btoa("{"), next: 1, eof: false })
      expect(yield* read({ offset: size - 1, limit: 1e12 })).toEqual({ data: btoa("\n"), next: size, eof: true })
      expect(yield* read({ offset: size + 9 })).toEqual({ data: "", next: size, eof: true })
      for (const path of ["../../../config.json", ".move.json", "events"])
        yield* refused(read({ path }), "transfer.read")
      for (const transferId of ["other", "..", ""]) {
        expect((yield* refused(read({ transferId }), "transfer.unknown")).code).toBe(-32002)
      }
    }),
  )

  it.scoped("keeps the session env and MCP servers out of a bundle that goes to a guard", () =>
    Effect.gen(function* () {
      const { here } = yield* twoSides()
      const mcpServers = [{ name: "db", command: "db", args: [], env: [{ name: "KEY", value: "s3cret-two" }] }]
      const sessionId = yield* usedChat(here, { mcpServers, _meta: { acpmux: { env: { KEY: "s3cret-one" } } } })
      const plain = yield* pack(here, sessionId)
      expect(plain.files["session.json"]).toMatch(/s3cret-one/)
      yield* here.ask("abort", refOf(plain))
      const guarded = yield* pack(here, sessionId, { guarded: true })
      expect(JSON.stringify(guarded)).not.toContain("s3cret")
      expect(guarded.manifest.notes).toEqual([expect.stringContaining("stay behind")])
    }),
  )
})

describe("the target", () => {
  it.scoped("refuses a manifest that it cannot take", () =>
    Effect.gen(function* () {
      const { here, there, manifest } = yield* packed
      const receive = (fields) => there.ask("receive", { manifest: { ...manifest, ...fields } })
      yield* refused(receive({ schema: "acpmux.transfer.v2" }), "transfer.schema")
      yield* refused(here.ask("receive", { manifest }), "transfer.exists")
      const { data } = yield* refused(receive({ session: { harness: "nobody" } }), "transfer.harness")
      expect(data.harness).toBe("nobody")
      for (const id of ["", ".", "..", "a/b", ".hidden", "x".repeat(129)]) {
        yield* invalid(receive({ sessionId: id }))
        yield* invalid(receive({ transferId: id }))
      }
      const lists = [["/etc/x"], ["../x"], ["a/../../x"], ["a//b"], ["a/"], ["a\0b"], [""], ["a", "a"], ["a", "a/b"]]
      for (const paths of lists) yield* invalid(receive({ files: paths.map((path) => ({ path, size: 1 })) }))
      for (const size of [-1, 1.5, "1", null]) yield* invalid(receive({ files: [{ path: "a", size }] }))
      expect(there.filesIn(".acpmux/transfers")).toEqual({})
    }),
  )

  it.scoped("takes writes only in order and within the declared size, and says where to go on", () =>
    Effect.gen(function* () {
      const { there, manifest } = yield* packed
      const answer = yield* there.ask("receive", { manifest: { ...manifest, files: [{ path: "a/b", size: 5 }] } })
      expect(answer).toEqual({ receiveId: expect.any(String), sessionId: manifest.sessionId })
      const { receiveId } = answer
      const write = (offset, data, path = "a/b") => there.ask("write", { receiveId, path, offset, data })
      expect(yield* write(0, btoa("abc"))).toEqual({ next: 3 })
      yield* there.restart
      for (const offset of [0, 4])
        expect((yield* refused(write(offset, btoa("d")), "transfer.offset")).data.size).toBe(3)
      yield* refused(write(3, btoa("def")), "transfer.size")
      for (const data of ["ZA", "Z A==", "*", "-_-_"]) yield* refused(write(3, data), "transfer.data")
      yield* refused(write(0, btoa("x"), "a/c"), "transfer.path")
      expect((yield* refused(there.ask("finish", { receiveId }), "transfer.incomplete")).data.size).toBe(3)
      expect((yield* refused(there.ask("finish", { receiveId: "../x" }), "transfer.unknown")).code).toBe(-32002)
    }),
  )

  it.scoped("refuses a file that changed on its way, and takes it when it is sent again", () =>
    Effect.gen(function* () {
      const { there, bundle, cwd } = yield* packed
      const files = { ...bundle.files, [logPath]: bundle.files[logPath].replace("First", "Fyrst") }
      const receiveId = yield* deliver(there, { ...bundle, files })
      const { data } = yield* refused(there.ask("finish", { receiveId, cwd }), "transfer.checksum")
      expect(data.path).toBe(logPath)
      expect(yield* there.chatIds()).toEqual([])
      yield* there.ask("write", { receiveId, path: logPath, offset: 0, data: btoa(bundle.files[logPath]) })
      expect((yield* there.ask("finish", { receiveId, cwd })).lastPrompt).toBe("First prompt")
    }),
  )

  it.scoped("takes a session.json alone, from a sender that knows no checksum and no epoch", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed
      const { manifest, files } = withFiles(bundle, { [logPath]: undefined, "manifest.json": "" })
      const old = { ...manifest, epoch: undefined, files: manifest.files.map(({ path, size }) => ({ path, size })) }
      yield* land(there, { manifest: old, files }, "web")
      expect(yield* there.client.say(sessionId, "!say alive")).toBe("alive")
    }),
  )

  it.scoped("imports nothing from a bundle that it cannot read, and names the fault", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed
      const log = bundle.files[logPath]
      for (const content of [undefined, "{", "[]", '{"id":1}']) {
        yield* refused(land(there, withFiles(bundle, { "session.json": content })), "transfer.schema")
      }
      yield* refused(land(there, withSession(bundle, { harness: "beta" })), "transfer.schema")
      for (const [content, cause] of [
        [`${log}{"seq":`, /is unreadable/],
        [`[]\n${log}`, /after number 0 is unreadable/],
        [log + log, /is out of order/],
      ]) {
        expect((yield* invalid(land(there, withFiles(bundle, { [logPath]: content })))).message).toMatch(cause)
      }
      const missing = yield* invalid(land(there, bundle, undefined, { cwd: "/home/b/none" }))
      expect(missing.data).toEqual({ reason: "cwd_missing", cwd: "/home/b/none" })
      expect(there.filesIn(".acpmux/sessions")).toEqual({})
    }),
  )

  it.scoped("reads a bundle that was saved on Windows like a clean one", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed
      const saved = Object.entries(bundle.files).map(([path, text]) => [
        path,
        `\ufeff${text.replaceAll("\n", "\r\n\r\n")}`,
      ])
      yield* land(there, withFiles(bundle, Object.fromEntries(saved)))
      expect(there.filesIn(`.acpmux/sessions/${sessionId}`)[logPath].startsWith(bundle.files[logPath])).toBe(true)
    }),
  )

  it.scoped("answers a repeated finish as the first, at once or after a restart, and runs the queue once", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here)
      yield* here.client.begin(sessionId, "!wait")
      yield* here.client.begin(sessionId, "Queued")
      const receiveId = yield* deliver(there, yield* pack(here, sessionId, { interrupt: true }), there.guard("peer"))
      const finish = () => there.ask("finish", { receiveId, cwd: there.machine.project })
      const [{ arrival }, second] = yield* Effect.all([finish(), finish()], { concurrency: 2 })
      expect(second).toMatchObject({ sessionId, arrival })
      yield* drained(there, sessionId)
      yield* there.restart
      expect(yield* finish()).toMatchObject({ sessionId, arrival, turnCount: 3 })
      expect(yield* messages(there, sessionId, "transferred_in")).toHaveLength(1)
      expect(there.machine.heard).toHaveLength(1)
    }),
  )

  it.scoped("never lands a move that it has forgotten", () =>
    Effect.gen(function* () {
      const { there, bundle, manifest, cwd } = yield* packed
      const receiveId = yield* deliver(there, bundle)
      expect(yield* there.ask("forget", refOf(bundle))).toEqual({ transferId: manifest.transferId, landed: false })
      yield* there.restart
      yield* refused(there.ask("finish", { receiveId, cwd }), "transfer.unknown")
      yield* refused(there.ask("receive", { manifest }), "transfer.forgotten")
    }),
  )

  it.scoped.each([0, 1])("gives a final answer to a forget that races a finish (order %i)", (order) =>
    Effect.gen(function* () {
      const { there, bundle, cwd } = yield* packed
      const receiveId = yield* deliver(there, bundle)
      const calls = [
        ["finish", Effect.isSuccess(there.ask("finish", { receiveId, cwd }))],
        ["forget", there.ask("forget", refOf(bundle))],
      ]
      const { finish, forget } = yield* Effect.all(Object.fromEntries(order ? calls.toReversed() : calls), {
        concurrency: 2,
      })
      expect(forget.landed).toBe(finish)
      expect(yield* there.chatIds()).toHaveLength(finish ? 1 : 0)
    }),
  )

  it.scoped("still says that a move landed after the chat was deleted, so that its queue cannot run twice", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed
      yield* land(there, bundle)
      yield* there.client.call("session/delete", { sessionId })
      yield* there.restart
      expect((yield* there.ask("forget", refOf(bundle))).landed).toBe(true)
      yield* refused(land(there, bundle), "transfer.forgotten")
    }),
  )
})

describe("epochs", () => {
  it.scoped("rise with each move, and stop an old bundle even after the moved-away copy is deleted", () =>
    Effect.gen(function* () {
      const { here, there, bundle, sessionId } = yield* packed
      const spare = yield* deliver(there, { ...bundle, manifest: { ...bundle.manifest, transferId: "spare" } })
      yield* land(there, bundle)
      yield* here.ask("commit", refOf(bundle))
      yield* refused(land(here, bundle), "transfer.stale_epoch")
      yield* move(there, here, sessionId)

      yield* refused(there.ask("finish", { receiveId: spare, cwd: there.machine.project }), "transfer.stale_epoch")
      yield* there.client.call("session/delete", { sessionId })
      expect((yield* refused(land(there, bundle), "transfer.stale_epoch")).data.epoch).toBe(2)
      expect((yield* there.ask("forget", refOf(bundle))).landed).toBe(true)
      const third = yield* pack(here, sessionId)
      expect(third.manifest.epoch).toBe(3)
      yield* land(there, third)
    }),
  )

  it.scoped("are checked on every call that names one", () =>
    Effect.gen(function* () {
      const { here, there, bundle } = yield* packed
      const params = { ...refOf(bundle), receiveId: yield* deliver(there, bundle), path: logPath, offset: 0, data: "" }
      const calls = { read: here, renew: here, commit: here, abort: here, write: there, finish: there }
      for (const [method, side] of Object.entries(calls)) {
        expect((yield* refused(side.ask(method, { ...params, epoch: 7 }), "transfer.stale_epoch")).data.epoch).toBe(1)
        yield* refused(side.ask(method, { ...params, epoch: "1" }), "transfer.epoch")
      }
      yield* here.ask("abort", { ...params, epoch: 1 })
    }),
  )
})
