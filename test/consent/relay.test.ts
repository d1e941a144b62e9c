// The host between a helper and a daemon that the test plays.
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Queue, TestClock } from "effect"
import { keepDaemon } from "../../src/layers/consent/desktop/daemonLink.ts"
import { makeRelay } from "../../src/layers/consent/desktop/relay.ts"
import { both, screenOnly, wire } from "./support/wire.ts"

const hostRig = Effect.gen(function* () {
  const dialled = yield* Queue.unbounded()
  const dial = Effect.suspend(() => {
    const { channel, end } = wire()
    return Effect.as(dialled.offer(end), { channel, pid: 7 })
  })
  const accept = Effect.gen(function* () {
    const end = yield* dialled.take
    const respond = (id, result) => end.send({ jsonrpc: "2.0", id, result })
    respond((yield* end.next).id, {})
    return { ...end, respond }
  })
  const state = { isRevoking: false, kills: 0 }
  const linking = yield* Effect.fork(
    keepDaemon(dial, (withdrawn) => withdrawn.forEach((surface) => relay.withdraw(surface))),
  )
  const daemon = yield* accept
  const { lines, end: helper } = wire()
  const relay = yield* makeRelay(lines, yield* Fiber.join(linking), {
    isRevoking: () => state.isRevoking,
    onActivity: () => {},
    killDriver: () => state.kills++,
  })
  yield* Effect.forkScoped(relay.run)
  return { helper, daemon, accept, state }
})

const question = (id) => ({ type: "machine_consent", id })
const click = { tool: "click", surface: "control", caller: "fix" }

it.scoped("puts every question to the daemon, and fields in the question change nothing", () =>
  Effect.gen(function* () {
    const { helper, daemon } = yield* hostRig
    for (const [id, result] of [both, screenOnly].entries()) {
      helper.send({ ...question(id), home: "/other", socket: "/other/s", params: { a: 1 }, call: click, result: both })
      const request = yield* daemon.next
      expect([request.method, request.params]).toStrictEqual(["_acpmux/machine_consent_get", {}])
      daemon.respond(request.id, result)
      expect(yield* helper.next).toStrictEqual({ ...question(id), ok: true, result })
    }
  }),
)

it.scoped("fails closed on a daemon's error, and after 1.2 s of silence", () =>
  Effect.gen(function* () {
    const { helper, daemon } = yield* hostRig
    helper.send(question(1))
    daemon.send({ jsonrpc: "2.0", id: (yield* daemon.next).id, error: { code: -32601, message: "Method not found" } })
    expect(yield* helper.next).toStrictEqual({ ...question(1), ok: false })

    helper.send(question(2))
    yield* daemon.next
    const reply = yield* Effect.fork(helper.next)
    yield* TestClock.adjust(1199)
    expect(Option.isNone(yield* Fiber.poll(reply))).toBe(true)
    yield* TestClock.adjust(1)
    expect(yield* Fiber.join(reply)).toStrictEqual({ ...question(2), ok: false })
  }),
)

it.scoped("relays no grant while a revoke is on its way to the daemon", () =>
  Effect.gen(function* () {
    const { helper, daemon, state } = yield* hostRig
    helper.send(question(1))
    const { id } = yield* daemon.next
    state.isRevoking = true
    daemon.respond(id, both)
    expect(yield* helper.next).toStrictEqual({ ...question(1), ok: false })
  }),
)

it.scoped("withdraws everything when the daemon goes, and answers from the next one", () =>
  Effect.gen(function* () {
    const { helper, daemon, accept } = yield* hostRig
    daemon.hangUp()
    expect(yield* helper.next).toStrictEqual({ type: "consent_withdrawn", surface: "screen" })
    helper.send(question(1))
    yield* TestClock.adjust(200)
    const restarted = yield* accept
    restarted.respond((yield* restarted.next).id, both)
    expect(yield* helper.next).toStrictEqual({ ...question(1), ok: true, result: both })
  }),
)

it.scoped("tells the daemon of a call with its question, and then of its end and of a refusal", () =>
  Effect.gen(function* () {
    const { helper, daemon } = yield* hostRig
    helper.send({ type: "tool_call", id: 5, ...click }, question(5))
    expect((yield* daemon.next).params).toStrictEqual({ call: { id: 5, ...click } })
    helper.send({ type: "tool_ended", id: 5, stopped: false })
    expect(yield* daemon.next).toMatchObject({
      method: "_acpmux/machine_call_ended",
      params: { id: 5, stopped: false },
    })
    helper.send({ type: "consent_refused", ...click, arguments: { text: "secret" } })
    const { method, params } = yield* daemon.next
    expect([method, params]).toStrictEqual(["_acpmux/machine_consent_refused", click])
  }),
)

it.scoped.each([
  [true, 0],
  [false, 1],
])("kills the driver itself only if the helper does not stop an action (stops: %j)", ([helperStops, kills]) =>
  Effect.gen(function* () {
    const { helper, daemon, state } = yield* hostRig
    helper.send({ type: "tool_call", id: 5, ...click }, question(5))
    yield* daemon.next
    daemon.send({ jsonrpc: "2.0", method: "_acpmux/machine_consent_changed", params: { withdrawn: ["control"] } })
    expect(yield* helper.next).toStrictEqual({ type: "consent_withdrawn", surface: "control" })
    if (helperStops) {
      helper.send({ type: "tool_ended", id: 5, stopped: true })
      yield* daemon.next
    }
    yield* TestClock.adjust(100)
    expect(state.kills).toBe(kills)
  }),
)
