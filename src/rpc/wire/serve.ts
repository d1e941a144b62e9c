import * as Headers from "@effect/platform/Headers"
import type * as Rpc from "@effect/rpc/Rpc"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import { RequestId } from "@effect/rpc/RpcMessage"
import * as RpcServer from "@effect/rpc/RpcServer"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Refusal } from "../../domain/errors.ts"
import { Code } from "../../domain/jsonRpc.ts"
import { dig, digText } from "../../domain/json.ts"
import { decode } from "../../domain/decode.ts"
import { limits } from "../../domain/limits.ts"
import type { Channel } from "../../services/Channel.ts"
import { cancelMethod, type Id, type Incoming, methodNotFound, type Peer, type WireError } from "./peer.ts"
import { toWire } from "./refusals.ts"

/** Replies are made whether or not the client reads, so only a few large ones may be in the making at once. */
const mostBulky = 4

function errorOf(cause: Cause.Cause<unknown>): WireError {
  const refusal = Cause.failureOption(cause)
  if (Option.isSome(refusal)) return toWire(refusal.value as Refusal)
  return Cause.isDie(cause)
    ? { code: Code.internal, message: "Internal error. The daemon's log has the details." }
    : { code: Code.cancelled, message: "Request cancelled" }
}

/**
 * Serves a group on one connection until the client leaves. Results are sent as the handlers return them,
 * so a success schema must not transform.
 */
export const serve = <Rpcs extends Rpc.Any>(
  group: RpcGroup.RpcGroup<Rpcs>,
  peer: Peer,
  channel: Channel,
  bulkyMethods: ReadonlySet<string> = new Set(),
): Effect.Effect<void, never, Rpc.ToHandler<Rpcs> | Rpc.Middleware<Rpcs> | Scope.Scope> =>
  Effect.gen(function* () {
    const inFlight = new Map<RequestId, Id | undefined>()
    const answered = Effect.unsafeMakeLatch(true)
    const bulky = new Set<RequestId>()
    const hasRoom = Effect.unsafeMakeLatch(true)
    let requests = 0n

    const server = yield* RpcServer.makeNoSerialization(group, {
      disableFatalDefects: true,
      disableClientAcks: true,
      disableTracing: true,
      onFromServer: (response) =>
        Effect.suspend(() => {
          if (response._tag !== "Exit" || !inFlight.has(response.requestId)) return Effect.void
          const exit: Exit.Exit<unknown, unknown> = response.exit
          const id = inFlight.get(response.requestId)
          inFlight.delete(response.requestId)
          if (id !== undefined)
            peer.respond(id, Exit.isSuccess(exit) ? Either.right(exit.value) : Either.left(errorOf(exit.cause)))
          if (bulky.delete(response.requestId)) hasRoom.unsafeOpen()
          if (inFlight.size === 0) answered.unsafeOpen()
          return Exit.isFailure(exit) && Cause.isDie(exit.cause) ? Effect.logError(exit.cause) : Effect.void
        }),
    })

    function dispatch(message: Incoming): Effect.Effect<void> {
      const refuse = (error: WireError): Effect.Effect<void> =>
        Effect.sync(() => message.id !== undefined && peer.respond(message.id, Either.left(error)))
      if (message._tag === "Junk") return refuse(message.error)
      if (message.method === cancelMethod) {
        const target = dig(message.params, "requestId")
        const found = [...inFlight].find(([, id]) => id !== undefined && id === target)
        return found ? server.write(0, { _tag: "Interrupt", requestId: found[0], interruptors: [] }) : Effect.void
      }
      const rpc = group.requests.get(message.method) as Rpc.AnyWithProps | undefined
      if (rpc === undefined) return refuse(methodNotFound(message.method))
      const payload = decode(rpc.payloadSchema as Schema.Schema<unknown>, message.params ?? {})
      if (Either.isLeft(payload))
        return refuse({ code: Code.invalidParams, message: `Invalid params: ${payload.left}` })
      const id = RequestId(requests++)
      inFlight.set(id, message.id)
      answered.unsafeClose()
      if (bulkyMethods.has(message.method) && bulky.add(id).size >= mostBulky) hasRoom.unsafeClose()
      const via = digText(message.params, "_meta", "acpmux", "via")
      const headers = via === undefined ? Headers.empty : Headers.unsafeFromRecord({ via })
      const request = { _tag: "Request", id, tag: message.method, payload: payload.right, headers }
      return server.write(0, request as never)
    }

    /** A client that asks without reading is not read either. */
    const paced = (message: Incoming): Effect.Effect<void> => {
      if (bulky.size >= mostBulky) return Effect.andThen(hasRoom.await, () => paced(message))
      const isBehind = channel.unsentBytes() > limits.unsentBytes
      return isBehind ? Effect.andThen(channel.drained, () => dispatch(message)) : dispatch(message)
    }

    yield* peer.run((batch) => Effect.forEach(batch, paced, { discard: true }))
    // A client that closed only its sending side still gets its answers.
    yield* Effect.raceFirst(Effect.zipRight(answered.await, channel.drained), channel.closed)
  })
