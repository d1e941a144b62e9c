// The CLI's client. Building the API's schemas would take a fifth of a quick verb's time, and they would only check
// this package's own answers, so they are loaded when there is a refusal to read.
import type * as Rpc from "@effect/rpc/Rpc"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { RpcFailure } from "../domain/errors.ts"
import type { Channel } from "../services/Channel.ts"
import type { LocalApi } from "./Api.ts"
import { type Client, type OnNotifications, openClient } from "./wire/call.ts"
import { fromWire } from "./wire/refusals.ts"

export type DaemonClient = Client<RpcGroup.Rpcs<typeof LocalApi>>

const refuse = (method: string, failure: RpcFailure) =>
  Effect.flatMap(
    Effect.promise(() => import("./Api.ts")),
    (api) =>
      Effect.fail(
        fromWire((api.LocalApi.requests.get(method) as unknown as Rpc.AnyWithProps).errorSchema.ast, failure),
      ),
  )

export const ownDaemonClient = (
  channel: Channel,
  onNotifications?: OnNotifications,
): Effect.Effect<DaemonClient, never, Scope.Scope> =>
  Effect.map(openClient(channel, onNotifications), (client) => ({
    ...client,
    call: (method, params) =>
      Effect.catchTag(client.peer.request(method, params), "RpcFailure", (failure) => refuse(method, failure)) as never,
  }))
