// The part of `acpmux transfer` that is loaded while ssh logs in.
import * as Effect from "effect/Effect"
import * as Machine from "../../layers/machine.ts"
import { move, type MoveRequest } from "../../layers/mover/move.ts"
import { takeBack } from "../../layers/mover/source.ts"
import type { Connection } from "../../layers/ssh/connect.ts"
import { MoveSource, MoveTarget } from "../../services/Mover.ts"
import { report } from "./report.ts"
import { fromHost, ownDaemon, toHost, toSocket } from "./route.ts"

type Way = { readonly socket: string } | { readonly connection: Connection; readonly isFetch: boolean }

const routeFor = Effect.fnUntraced(function* (way: Way, { wishes, session, withFiles }: MoveRequest) {
  if ("socket" in way) return yield* toSocket(way.socket, wishes)
  if (!way.isFetch) return yield* toHost(way.connection, wishes)
  return yield* fromHost(way.connection, wishes, withFiles && wishes.cwd === undefined ? session : undefined)
})

/** Gives the report, to be printed once the progress line is gone. */
export const carryOut = Effect.fnUntraced(
  function* (way: Way, request: MoveRequest, asJson: boolean) {
    const route = yield* routeFor(way, request)
    const outcome = yield* move({ ...request, wishes: route.wishes }).pipe(
      Effect.provideService(MoveSource, route.source),
      Effect.provideService(MoveTarget, route.target),
    )
    return { print: Effect.suspend(() => report(outcome, route, asJson)) }
  },
  Effect.scoped,
  Effect.provide(Machine.layer),
)

export const forceCancel = Effect.fnUntraced(function* (session: string, asJson: boolean) {
  const chat = yield* takeBack(yield* ownDaemon, session)
  yield* report({ chat, result: "cancelled" }, { label: "", command: String }, asJson)
})
