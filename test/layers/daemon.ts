// The real service graph on a machine in memory, reached over the real wire. Time is the test's TestClock.
import { PassThrough } from "node:stream"
import { Context, Effect, Either, Exit, Layer, Logger, Scope } from "effect"
import { makeLifecycle } from "../../src/layers/daemon/lifecycle.ts"
import * as Services from "../../src/layers/daemon/services.ts"
import { make as makeFileSystem } from "../../src/layers/FileSystem.ts"
import { homeFrom } from "../../src/layers/Home.ts"
import { LocalApi } from "../../src/rpc/Api.ts"
import { serveConnection } from "../../src/rpc/connection.ts"
import { caller } from "../../src/rpc/wire/call.ts"
import { lineChannel } from "../../src/rpc/wire/channel.ts"
import { makePeer } from "../../src/rpc/wire/peer.ts"
import { AgentLedger } from "../../src/services/Agents.ts"
import { DaemonSocket, DaemonUnreachable } from "../../src/services/DaemonSocket.ts"
import { FileSystem } from "../../src/services/FileSystem.ts"
import { Home } from "../../src/services/Home.ts"
import { Lifecycle } from "../../src/services/Lifecycle.ts"
import { Processes } from "../../src/services/Processes.ts"
import { makeMachine } from "./machine.ts"

export { agent, makeMachine } from "./machine.ts"

const tick = Effect.promise(() => new Promise((done) => setImmediate(done)))

/** Runs the event loop, not the clock, until `probe` (a value or an Effect) is truthy. */
export const until = (probe) =>
  Effect.gen(function* () {
    for (const deadline = performance.now() + 30_000; performance.now() < deadline; yield* tick) {
      const given = probe()
      const found = Effect.isEffect(given) ? yield* given : given
      if (found) return found
    }
    throw new Error(`never happened: ${probe}`)
  })

/** Lets all that is ready to run do so. */
export const settle = Effect.repeatN(tick, 50)

function makeTestClient(machine, channel, streams) {
  const peer = makePeer(channel, 1024)
  const call = caller(LocalApi, peer)
  const client = {
    peer,
    channel,
    /** Typed: refusals are tagged errors. */
    call,
    /** The JSON-RPC error `{code, message, data}` that a call is refused with. It dies if the call succeeds. */
    refusal: (method, params) => Effect.orDie(Effect.flip(peer.request(method, params))),
    /** Notifications and requests from the daemon, as `{id, method, params}`. */
    received: [],
    notified: (method) => client.received.filter((each) => each.method === method).map(({ params }) => params),
    reply: (id, result) => peer.respond(id, Either.right(result)),
    hangUp: () => streams.forEach((stream) => stream.destroy()),
    newChat: (params = {}) =>
      Effect.map(call("session/new", { cwd: machine.project, harness: "alpha", ...params }), (chat) => chat.sessionId),
    prompt: (sessionId, text, acpmux = {}) => call("session/prompt", { sessionId, text, _meta: { acpmux } }),
    /** Sends a prompt, waits until it is recorded, and gives the fiber of its answer. */
    begin: (sessionId, text, acpmux = {}) =>
      Effect.gen(function* () {
        const before = client.notified("_acpmux/prompt_accepted").length
        const fiber = yield* Effect.fork(client.prompt(sessionId, text, acpmux))
        yield* until(() => client.notified("_acpmux/prompt_accepted").length > before || fiber.unsafePoll())
        return fiber
      }),
    info: (sessionId) => call("_acpmux/info", { sessionId }),
    events: (sessionId, ...kinds) => Effect.map(call("_acpmux/events", { sessionId, kinds }), ({ events }) => events),
    /** Sends a prompt, and gives the text of the reply. */
    say: (sessionId, text) =>
      Effect.gen(function* () {
        const afterSeq = (yield* client.prompt(sessionId, text))._meta.acpmux.turnSeq
        const { events } = yield* call("_acpmux/events", { sessionId, afterSeq, kinds: ["agent_message_chunk"] })
        return events.map(({ msg }) => msg.params.update.content.text).join("")
      }),
    pending: (sessionId) => until(() => Effect.map(client.info(sessionId), ({ pending }) => pending[0])),
  }
  return client
}

const reach = (daemon) =>
  daemon === undefined
    ? Effect.fail(new DaemonUnreachable({ absent: true, message: "no daemon listens there" }))
    : Effect.map(daemon.open(), ({ channel }) => channel)

/** `daemon.connect({origin, isAgent})` gives a client, and `daemon.services` is the daemon's Context. */
export const startDaemon = (machine = makeMachine()) =>
  Effect.gen(function* () {
    const scope = yield* Effect.acquireRelease(Scope.make(), (made) => Scope.close(made, Exit.void))
    const base = Context.make(FileSystem, makeFileSystem(machine.promises)).pipe(
      Context.add(Home, { ...homeFrom(machine.env), selfArgv: ["acpmux"] }),
      Context.add(Processes, machine.processes),
      Context.add(DaemonSocket, { connect: (path) => reach(machine.sockets.get(path)) }),
      Context.add(AgentLedger, { enter: () => Effect.void, leave: () => Effect.void }),
      Context.add(Lifecycle, makeLifecycle(1)),
    )
    const layer = Layer.provideMerge(Services.layer, Layer.succeedContext(base))
    const quietly = Effect.provide(process.env.ACPMUX_TEST_LOG ? Layer.empty : Logger.remove(Logger.defaultLogger))
    const services = yield* quietly(Layer.buildWithScope(layer, scope))

    const open = ({ origin = "local", isAgent = false } = {}) =>
      Effect.gen(function* () {
        const [up, down] = [new PassThrough(), new PassThrough()]
        up.on("close", () => down.end())
        const serving = serveConnection(lineChannel(up, down), { origin, isAgent })
        yield* Effect.forkIn(
          Effect.ensuring(
            Effect.provide(serving, services),
            Effect.sync(() => down.end()),
          ),
          scope,
        )
        return { channel: lineChannel(down, up), streams: [up, down] }
      })

    const connect = (options) =>
      Effect.gen(function* () {
        const { channel, streams } = yield* open(options)
        const client = makeTestClient(machine, channel, streams)
        yield* Effect.forkScoped(client.peer.run((batch) => Effect.sync(() => client.received.push(...batch))))
        return client
      })

    return { machine, services, open, connect, stop: Scope.close(scope, Exit.void) }
  })

/** A daemon and one local client. `restart` stops the daemon and gives the same for the next one. */
export const setUp = (options = {}, machine = makeMachine(options)) =>
  Effect.gen(function* () {
    const daemon = yield* startDaemon(machine)
    const client = yield* daemon.connect()
    return { machine, daemon, client, restart: Effect.andThen(daemon.stop, () => setUp(options, machine)) }
  })
