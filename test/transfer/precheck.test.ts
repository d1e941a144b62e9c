// Work that is done ahead, on either side, never changes what lands.
import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { seeded } from "../brief/support/random.ts"
import { until } from "../layers/daemon.ts"
import {
  claudeChat,
  deliver,
  invalid,
  land,
  logPath,
  messages,
  pack,
  refOf,
  refused,
  said,
  twoSides,
  withFiles,
} from "./daemons.ts"
import { jsonLines, parseLines } from "./support.ts"

const talk = (cwd, count, words = "café 語") =>
  Array.from({ length: count }, (_, index) =>
    said(`${words} ${index}`, { cwd, permissionMode: index % 7 ? undefined : "x" }),
  )

const packed = Effect.gen(function* () {
  const { here, there } = yield* twoSides()
  const chat = yield* claudeChat(here, talk(here.machine.project, 20))
  const bundle = yield* pack(here, chat.sessionId)
  const sessionFile = JSON.parse(bundle.files["session.json"])
  const cwd = there.machine.project
  return {
    ...chat,
    there,
    bundle,
    precheck: (receiveId, more) => there.ask("precheck", { receiveId, sessionFile, cwd, ...more }),
    finish: (receiveId) => there.ask("finish", { receiveId, cwd }),
    expectWhole: Effect.gen(function* () {
      const store = there.machine.disk.readFileSync(chat.storeOn(there), "utf8")
      expect(parseLines(store)).toEqual(talk(cwd, 20).map((record) => ({ ...record, permissionMode: undefined })))
      const sent = parseLines(bundle.files[logPath]).map(({ seq, kind }) => [seq, kind])
      const arrived = yield* there.client.events(chat.sessionId, "all")
      expect(arrived.slice(0, sent.length).map(({ seq, kind }) => [seq, kind])).toEqual(sent)
      expect(yield* messages(there, chat.sessionId, "imported")).toMatchObject([{ dropped: { permissionMode: 3 } }])
      expect(Object.keys(there.filesIn(".acpmux/transfers")).filter((path) => path.includes("checked"))).toEqual([])
    }),
  }
})

describe("a precheck", () => {
  it.scoped.each([1, 2, 3, 4, 5])("may fall at any byte (seed %i)", (seed) =>
    Effect.gen(function* () {
      const { there, bundle, precheck, finish, expectWhole } = yield* packed
      const { below } = seeded(seed)
      const { receiveId } = yield* there.ask("receive", { manifest: bundle.manifest, guard: there.guard("peer") })
      const files = Object.entries(bundle.files)
      for (const [path, content] of seed % 2 ? files : files.reverse()) {
        const bytes = Buffer.from(content)
        for (let offset = 0; offset < bytes.length;) {
          const data = bytes.toString("base64", offset, offset + 1 + below(300))
          offset = (yield* there.ask("write", { receiveId, path, offset, data })).next
          yield* precheck(receiveId)
        }
      }
      yield* finish(receiveId)
      yield* expectWhole
    }),
  )

  it.scoped("lands nothing, and leaves finish only the rest to read", () =>
    Effect.gen(function* () {
      const { there, bundle, precheck, finish, expectWhole } = yield* packed
      const receiveId = yield* deliver(there, bundle, there.guard("peer"))
      yield* precheck(receiveId)
      expect([yield* there.chatIds(), there.filesIn(".claude")]).toEqual([[], {}])
      // Only the bytes that were checked can land.
      const arrived = `${there.machine.home}/transfers/in-${receiveId}/bundle/${logPath}`
      there.machine.write(arrived, "x".repeat(Buffer.byteLength(bundle.files[logPath])))
      yield* finish(receiveId)
      yield* expectWhole
    }),
  )

  it.scoped.each(["another folder", "a restart", "a long pause"])("counts for nothing after %s", (event) =>
    Effect.gen(function* () {
      const { there, bundle, precheck, finish, expectWhole } = yield* packed
      const receiveId = yield* deliver(there, bundle, there.guard("peer"))
      yield* precheck(receiveId, event === "another folder" ? { cwd: `${there.machine.project}/other` } : {})
      if (event === "a restart") yield* there.restart
      if (event === "a long pause") yield* TestClock.adjust("2 minutes")
      yield* finish(receiveId)
      yield* expectWhole
    }),
  )

  it.scoped("leaves damage on the way to finish, which takes the file when it is sent again", () =>
    Effect.gen(function* () {
      const { there, bundle, precheck, finish, expectWhole } = yield* packed
      const files = { ...bundle.files, [logPath]: bundle.files[logPath].replace("{", "[") }
      const receiveId = yield* deliver(there, { ...bundle, files }, there.guard("peer"))
      yield* precheck(receiveId)
      yield* refused(finish(receiveId), "transfer.checksum")
      yield* there.ask("write", { receiveId, path: logPath, offset: 0, data: btoa(bundle.files[logPath]) })
      yield* finish(receiveId)
      yield* expectWhole
    }),
  )

  it.scoped("lets no unreadable record through, and stays within the guard and the move", () =>
    Effect.gen(function* () {
      const { there, bundle, precheck, finish } = yield* packed
      const broken = withFiles(bundle, { [logPath]: `${bundle.files[logPath]}{"seq":` })
      const receiveId = yield* deliver(there, broken, there.guard("peer"))
      yield* refused(precheck(receiveId, { cwd: there.machine.userHome }), "transfer.cwd")
      yield* precheck(receiveId)
      expect((yield* invalid(finish(receiveId))).message).toContain("is unreadable")
      yield* there.ask("forget", refOf(bundle))
      yield* refused(precheck(receiveId), "transfer.unknown")
    }),
  )
})

describe("checksums that a plan began", () => {
  const first = jsonLines(talk("/a", 700, "x".repeat(1000)))
  const lastStart = first.lastIndexOf("\n", first.length - 2) + 1

  it.scoped.each([
    ["grew", first + jsonLines([said("more")])],
    ["replaced its last record", first.slice(0, lastStart) + jsonLines([said("other")])],
    ["became short", jsonLines([said("short")])],
  ])("are right for a store that then %s", ([, content]) =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const { sessionId, storeOn } = yield* claudeChat(here, first)
      let closings = 0
      const { open } = here.machine.promises
      here.machine.promises.open = async (path, ...rest) => {
        const handle = await open(path, ...rest)
        const close = handle.close.bind(handle)
        return path === storeOn(here) ? Object.assign(handle, { close: () => close().then(() => closings++) }) : handle
      }
      yield* here.restart
      yield* here.ask("plan", { sessionId })
      // Once for its first line, and once for its checksum.
      yield* until(() => Effect.succeed(closings === 2))
      here.machine.write(storeOn(here), content)
      yield* land(there, yield* pack(here, sessionId))
      expect(there.machine.disk.readFileSync(storeOn(there), "utf8")).toBe(content)
    }),
  )
})
