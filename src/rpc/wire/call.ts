import type * as Rpc from "@effect/rpc/Rpc"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { InvalidParams } from "../../domain/errors.ts"
import { Code, type ConnectionLost, RpcFailure } from "../../domain/jsonRpc.ts"
import { decode } from "../../domain/decode.ts"
import type { Channel } from "../../services/Channel.ts"
import { type OnNotifications, type OpenClient, openClient } from "./client.ts"
import type { Peer } from "./peer.ts"
import { fromWire } from "./refusals.ts"

/** What any call can fail with, besides the refusals of its method. */
export type CallError = ConnectionLost | RpcFailure | InvalidParams

type Method<Rpcs extends Rpc.Any, Tag> = Extract<Rpcs, { readonly _tag: Tag }>

type Params<R> = R extends { readonly payloadSchema: Schema.Schema.Any } ? R["payloadSchema"]["Encoded"] : never

export type Caller<Rpcs extends Rpc.Any> = <Tag extends Rpcs["_tag"]>(
  method: Tag,
  params: Params<Method<Rpcs, Tag>>,
) => Effect.Effect<Rpc.Success<Method<Rpcs, Tag>>, Rpc.Error<Method<Rpcs, Tag>> | CallError>

/** Typed calls to the methods of a group. The daemon checks the params; the answer is checked here. */
export const caller =
  <Rpcs extends Rpc.Any>(group: RpcGroup.RpcGroup<Rpcs>, peer: Pick<Peer, "request">): Caller<Rpcs> =>
  (method, params) => {
    const { successSchema, errorSchema } = group.requests.get(method) as unknown as Rpc.AnyWithProps
    const unreadable = (problem: string): RpcFailure =>
      new RpcFailure({ code: Code.internal, message: `the answer to ${method} cannot be read: ${problem}` })
    return peer.request(method, params).pipe(
      Effect.mapError((error) => (error._tag === "RpcFailure" ? fromWire(errorSchema.ast, error) : error)),
      Effect.flatMap((result) => Either.mapLeft(decode(successSchema as Schema.Schema<unknown>, result), unreadable)),
    ) as never
  }

export interface Client<Rpcs extends Rpc.Any> extends OpenClient {
  readonly call: Caller<Rpcs>
}

export const makeClient = <Rpcs extends Rpc.Any>(
  group: RpcGroup.RpcGroup<Rpcs>,
  channel: Channel,
  onNotifications?: OnNotifications,
): Effect.Effect<Client<Rpcs>, never, Scope.Scope> =>
  Effect.map(openClient(channel, onNotifications), (client) => ({ ...client, call: caller(group, client.peer) }))
