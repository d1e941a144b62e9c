// Serves the ends of a move on this machine to a mover on another.
import * as Effect from "effect/Effect"
import { type EndError, moveRefusal, pagesInFlight } from "../../domain/move.ts"
import { version } from "../../domain/version.ts"
import { EndpointApi, endpointProtocol } from "../../rpc/EndpointApi.ts"
import { makePeer } from "../../rpc/wire/peer.ts"
import { serve } from "../../rpc/wire/serve.ts"
import { type MoveError, MoveSource, MoveTarget } from "../../services/Mover.ts"
import type { Link } from "./link.ts"

function declared(error: MoveError): EndError {
  switch (error._tag) {
    case "ConnectionLost":
      return moveRefusal("move.daemon", "its daemon went away")
    case "RpcFailure":
    case "HostRefused":
    case "HostUnreachable":
      return moveRefusal("move.daemon", error.message)
    default:
      return error
  }
}

export const serveEndpoint = Effect.fnUntraced(function* (link: Link) {
  const source = yield* MoveSource
  const target = yield* MoveTarget

  // A step has the ends to itself, so that a mover cannot slip a page in while its files are being checked.
  const turns = yield* Effect.makeSemaphore(4 * pagesInFlight)
  const alone = <A>(step: Effect.Effect<A, MoveError>) =>
    Effect.mapError(turns.withPermits(4 * pagesInFlight)(step), declared)
  const alongside = <A>(step: Effect.Effect<A, MoveError>) => Effect.mapError(turns.withPermits(1)(step), declared)
  // A page may be waiting for one that will never come.
  const cutOff = Effect.zipRight(link.ended, moveRefusal("move.page", "the connection ended"))

  const handlers = EndpointApi.toLayer({
    "transfer/hello": () =>
      alone(Effect.map(target.address, ({ key }) => ({ protocol: endpointProtocol, version, machine: key }))),

    "transfer/locate": ({ session }) => alone(source.locate(session)),
    "transfer/rejoin": ({ to }) => alone(source.rejoin(to)),
    "transfer/describe": (options) => alone(source.describe(options)),
    "transfer/estimate": ({ stock }) => alone(source.estimate(stock)),
    "transfer/begin": ({ to, stock }) => alone(source.begin(to, stock)),
    "transfer/read": (page) =>
      Effect.zipRight(link.channel.drained, source.read(page)).pipe(
        Effect.flatMap(link.attach),
        Effect.map((attachment) => ({ attachment })),
        alongside,
      ),
    "transfer/commit": () => alone(Effect.as(source.commit, {})),
    "transfer/abort": () => alone(Effect.as(source.abort, {})),

    "transfer/recall": (move) => alone(target.recall(move)),
    "transfer/prepare": ({ outline, wishes }) => alone(target.prepare(outline, wishes)),
    "transfer/receive": (cargo) => alone(target.receive(cargo)),
    "transfer/write": ({ attachment, ...page }) =>
      link
        .withPage(attachment, page.length, (bytes) => target.write(page, bytes))
        .pipe(Effect.raceFirst(cutOff), Effect.as({}), alongside),
    "transfer/land": () => alone(target.land),
    "transfer/forget": (move) => alone(Effect.map(target.forget(move), (landed) => ({ landed }))),
  })

  // Ends any line that the login's start-up files have left open.
  link.channel.send([""])
  yield* Effect.provide(Effect.scoped(serve(EndpointApi, makePeer(link.channel), link.channel)), handlers)
})
