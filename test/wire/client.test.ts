import { expect, it } from "@effect/vitest"
import { Acpmux, layer, layerWebSocket } from "acpmux"
import { Chunk, Effect, Fiber, Layer, Redacted, Stream } from "effect"
import { Failover } from "../../examples/failover.ts"
import { scratchUser } from "../support/scratch.ts"

const scopedUser = (options) =>
  Effect.acquireRelease(
    Effect.sync(() => scratchUser(options)),
    (user) => Effect.promise(user.dispose),
  )

const withClient = (options) =>
  Effect.gen(function* () {
    const user = yield* scopedUser(options)
    const services = yield* Layer.build(Layer.provideMerge(Failover.Default, layer(user.env)))
    const [client, failover] = yield* Effect.provide(Effect.all([Acpmux, Failover]), services)
    const { sessionId } = yield* client.call("session/new", { cwd: user.project, harness: "alpha" })
    return { user, ...client, failover, sessionId }
  })

it.scopedLive("the example answers from the first agent, and from the second once the first is out of quota", () =>
  Effect.gen(function* () {
    const { failover, sessionId } = yield* withClient()
    const backup = { harness: "beta", checkpoint: "HEAD" }
    expect(yield* failover.ask(sessionId, "!say First", backup)).toEqual({ sessionId, reply: "First" })
    expect((yield* Effect.flip(failover.ask(sessionId, "!fail Broken", backup))).reason).toBe("agent.error")
    const second = yield* failover.ask(sessionId, "!limit", backup)
    expect(second.sessionId).not.toBe(sessionId)
    expect(second.reply).toContain("Checkpoint: HEAD")
  }),
)

it.scopedLive("refusals are tagged errors", () =>
  Effect.gen(function* () {
    const { call, follow, sessionId } = yield* withClient()
    const tagOf = (effect) => Effect.map(Effect.flip(effect), ({ _tag }) => _tag)
    const sameAgent = call("_acpmux/handoff_prepare", { sessionId, harness: "alpha", handoffKey: "k" })
    expect(yield* Effect.catchTag(sameAgent, "HandoffRefused", ({ reason }) => Effect.succeed(reason))).toBe(
      "same_harness",
    )
    expect(yield* tagOf(call("_acpmux/info", { sessionId: "" }))).toBe("InvalidParams")
    expect(yield* tagOf(Stream.runDrain(follow("nothing")))).toBe("SessionNotFound")
    expect(yield* tagOf(Stream.runDrain(follow(sessionId, { afterSeq: 999 })))).toBe("CursorFuture")
  }),
)

it.scopedLive("follows history and live records with no gap, while the reader makes calls", () =>
  Effect.gen(function* () {
    const { call, follow, sessionId } = yield* withClient()
    yield* call("session/prompt", { sessionId, text: "!chunks 6000" })
    const seqs = yield* follow(sessionId, { afterSeq: 0 }).pipe(
      Stream.tap(({ seq }) => (seq === 1 ? call("session/prompt", { sessionId, text: "!chunks 6000" }) : Effect.void)),
      Stream.map(({ seq }) => seq),
      Stream.take(12_000),
      Stream.runCollect,
    )
    expect(Chunk.toArray(seqs)).toEqual(Array.from({ length: 12_000 }, (_, index) => index + 1))
  }),
)

it.scopedLive("reports changes, and fails with ConnectionLost when the daemon goes", () =>
  Effect.gen(function* () {
    const { user, call, changes, sessionId } = yield* withClient()
    const kinds = []
    const watching = yield* Effect.fork(Stream.runForEach(changes, ({ kind }) => Effect.sync(() => kinds.push(kind))))
    while (!kinds.includes("tags")) yield* call("_acpmux/tag", { sessionId, set: { a: "b" } })
    yield* Effect.promise(user.killDaemon)
    expect((yield* Effect.flip(Fiber.join(watching)))._tag).toBe("ConnectionLost")
    expect((yield* Effect.flip(call("_acpmux/status", {})))._tag).toBe("ConnectionLost")
  }),
)

it.scopedLive("connects over WebSocket, with the right token only", () =>
  Effect.gen(function* () {
    const { call } = yield* withClient({ config: { websocket: { token: "right" } } })
    const { webUrl: url } = yield* call("_acpmux/status", {})
    const greet = (token) =>
      Effect.provide(
        Effect.flatMap(Acpmux, (web) => web.call("initialize", {})),
        layerWebSocket({ url, token: Redacted.make(token) }),
      )
    expect((yield* greet("right"))._meta.acpmux.origin).toBe("remote")
    expect(yield* Effect.flip(greet("wrong"))).toMatchObject({
      _tag: "DaemonUnreachable",
      message: expect.stringContaining("401"),
    })
  }),
)
