// The helper's gate in memory, between a bridge and a host that the test plays, over a driver that only takes notes.
import { Effect, Queue } from "effect"
import { makeHostLink } from "../../../src/layers/consent/helper/ConsentHost.ts"
import { makeGate } from "../../../src/layers/consent/helper/gate.ts"
import { serveBridge } from "../../../src/layers/consent/helper/serveBridge.ts"
import { ConsentHost } from "../../../src/services/ConsentHost.ts"
import { Driver } from "../../../src/services/Driver.ts"
import { inventory, wire } from "./wire.ts"

export const helperRig = Effect.gen(function* () {
  const started = yield* Queue.unbounded()
  const driver = { ran: [], halts: [], cancels: 0, holds: false, started }
  const link = yield* makeHostLink
  const start = (call, _needs, done) => {
    driver.ran.push(call.name)
    const finish = () => done(Effect.succeed({ ran: call.name }))
    if (driver.holds) Queue.unsafeOffer(started, finish)
    else queueMicrotask(finish)
    return () => driver.cancels++
  }
  const gate = yield* makeGate.pipe(
    Effect.provideService(Driver, {
      ready: Effect.succeed({ inventory, start }),
      halt: (surface) => driver.halts.push(surface),
    }),
    Effect.provideService(ConsentHost, link.service),
  )

  const connectBridge = Effect.gen(function* () {
    const { lines, end } = wire()
    const served = yield* Effect.forkScoped(
      Effect.provideService(serveBridge(lines, gate, 42), ConsentHost, link.service),
    )
    const greeting = yield* end.next
    return { ...end, greeting, served }
  })

  const connectHost = Effect.gen(function* () {
    const { lines, end } = wire()
    yield* Effect.forkScoped(link.attach(lines))
    yield* Effect.yieldNow()
    const question = end.find(({ type }) => type === "machine_consent")
    const reply = (id, result) => end.send({ type: "machine_consent", id, ok: true, result })
    return { ...end, question, reply, answer: (result) => Effect.map(question, ({ id }) => reply(id, result)) }
  })

  return { driver, connectBridge, connectHost }
})

export const connectedRig = Effect.gen(function* () {
  const rig = yield* helperRig
  const host = yield* rig.connectHost
  const bridge = yield* rig.connectBridge
  /** One request, which the host answers with `status`. */
  const ask = (request, status) =>
    Effect.suspend(() => {
      bridge.send({ id: 1, ...request })
      return Effect.zipRight(host.answer(status), bridge.next)
    })
  return { ...rig, host, bridge, ask }
})
