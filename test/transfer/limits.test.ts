// Each limit of a move, just under and just over.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import {
  claudeChat,
  invalid,
  land,
  logPath,
  pack,
  refused,
  said,
  twoSides,
  withFiles,
  withRecords,
  withSession,
} from "./daemons.ts"
import { jsonLines } from "./support.ts"

const MiB = 2 ** 20
const GiB = 2 ** 30

const packed = Effect.gen(function* () {
  const { here, there } = yield* twoSides()
  const bundle = yield* pack(here, (yield* claudeChat(here)).sessionId)
  const receive = (files, guard) => there.ask("receive", { manifest: { ...bundle.manifest, files }, guard })
  return {
    there,
    bundle,
    receive,
    storePath: bundle.manifest.files.find(({ path }) => path.startsWith("native/")).path,
  }
})

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels)

it.scoped("a bundle has 10,000 files and 4 GiB", () =>
  Effect.gen(function* () {
    const { receive } = yield* packed
    const logs = (sizes) => sizes.map((size, index) => ({ path: `events/${index}.ndjson`, size }))
    yield* receive(logs(Array(10_000).fill(1)))
    yield* refused(receive(logs(Array(10_001).fill(0))), "transfer.size")
    yield* receive(logs([3 * GiB, GiB]))
    const { message } = yield* refused(receive(logs([3 * GiB, GiB + 1])), "transfer.size")
    expect(message).toContain("10000 files and 4 GiB")
  }),
)

it.scoped("a guarded one has 8 agent files and 1 GiB of them", () =>
  Effect.gen(function* () {
    const { there, receive } = yield* packed
    const stores = (sizes) =>
      sizes.map((size, index) => ({ path: `native/claude-project/.claude/projects/p/${index}.jsonl`, size }))
    yield* receive(stores(Array(8).fill(GiB / 8)), there.guard("web"))
    for (const sizes of [Array(9).fill(1), [GiB, 1]]) {
      yield* refused(receive(stores(sizes), there.guard("web")), "transfer.native")
      yield* receive(stores(sizes))
    }
  }),
)

it.scoped("a page has 4 MiB", () =>
  Effect.gen(function* () {
    const { there, receive } = yield* packed
    const { receiveId } = yield* receive([{ path: logPath, size: 5 * MiB }])
    const write = (bytes) =>
      there.ask("write", { receiveId, path: logPath, offset: 0, data: Buffer.alloc(bytes).toString("base64") })
    yield* refused(write(4 * MiB + 1), "transfer.size")
    expect(yield* write(4 * MiB)).toEqual({ next: 4 * MiB })
  }),
)

it.scoped("a line of a store has 64 MiB, and a longer one refuses the move rather than go missing", () =>
  Effect.gen(function* () {
    const { there, bundle, storePath } = yield* packed
    const frame = JSON.stringify(said("")).length
    const withLine = (bytes) => withFiles(bundle, { [storePath]: jsonLines([said("x".repeat(bytes - frame))]) })
    expect((yield* refused(land(there, withLine(64 * MiB + 1), "web"), "transfer.native")).message).toContain("64 MiB")
    expect(there.filesIn(".claude")).toEqual({})
    yield* land(there, withLine(64 * MiB), "web")
    expect(Object.values(there.filesIn(".claude"))[0].length).toBe(64 * MiB + 1)
  }),
)

it.scoped("JSON nests 256 levels deep", () =>
  Effect.gen(function* () {
    const { there, bundle, storePath } = yield* packed
    const deepSession = (levels) =>
      withFiles(bundle, {
        "session.json": bundle.files["session.json"].replace("{", `{"extra":${nested(levels - 1)},`),
      })
    const deepStore = (from, levels) => withFiles(from, { [storePath]: `{"type":"user","x":${nested(levels - 1)}}\n` })
    const deepLog = `${bundle.files[logPath]}{"seq":999,"at":0,"dir":"in","kind":"x","msg":{"x":${nested(100_000)}}}\n`

    expect((yield* refused(land(there, deepSession(257), "web"), "transfer.schema")).message).toContain("256 levels")
    expect((yield* refused(land(there, deepStore(bundle, 257), "web"), "transfer.native")).message).toContain(
      "256 levels",
    )
    yield* invalid(land(there, withFiles(bundle, { [logPath]: deepLog }), "web"))
    expect((yield* land(there, deepStore(deepSession(256), 256), "web")).arrival.dropped).toEqual({})
  }),
)

it.scoped("a queue has 1,000 prompts and one to carry on, and as many requests may be open", () =>
  Effect.gen(function* () {
    const { there, bundle } = yield* packed
    const entries = (count, entryOf) =>
      withRecords(
        bundle,
        Array.from({ length: count }, (_, id) => entryOf(`${id}`)),
      )
    const queued = (id) => ["queued", { promptId: id, turnId: id, text: "Go" }]
    const asked = (permissionId) => ["permission_request", { permissionId, request: { toolCall: {}, options: [] } }]
    const finish = (sent) => land(there, sent, "web", { holdUntrusted: true })

    expect((yield* invalid(finish(entries(1002, queued)))).message).toContain("more than 1000 prompts")
    expect((yield* invalid(finish(entries(1002, asked)))).message).toContain("more than 1000 permission requests")
    expect((yield* invalid(finish(entries(1, () => queued("x".repeat(257)))))).message).toContain("over-long id")
    expect((yield* finish(entries(1001, queued))).queued).toBe(1001)
  }),
)

it.scoped("the largest summary that a sender can cause leaves the list of chats readable", () =>
  Effect.gen(function* () {
    const { there, bundle } = yield* packed
    const records = Array.from({ length: 1001 }, (_, index) => {
      const label = `${index}`.padEnd(256, "\x01")
      return ["queued", { promptId: label, turnId: label, client: label, text: label }]
    })
    const { sessionId } = yield* land(there, withRecords(bundle, records), "web", { holdUntrusted: true })
    expect(yield* there.chatIds()).toEqual([sessionId])
  }),
)

it.scoped("the settings of a guarded chat have 1 MiB, and its draft does not count", () =>
  Effect.gen(function* () {
    const { there, bundle } = yield* packed
    yield* refused(land(there, withSession(bundle, { title: "x".repeat(MiB) }), "web"), "transfer.size")
    yield* land(
      there,
      withSession(bundle, { title: "x".repeat(MiB - 2048), composerDraft: "x".repeat(2 * MiB) }),
      "web",
    )
  }),
)
