// The CLI's client. Building the API's schemas would take a fifth of a quick verb's time, and they would only check
// this package's own answers, so they are loaded when there is a refusal to read. Nor is their depth checked.
import type * as Rpc from "@effect/rpc/Rpc"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { RpcFailure } from "../domain/jsonRpc.ts"
import type { Channel } from "../services/Channel.ts"
import type { LocalApi } from "./Api.ts"
import type { Client } from "./wire/call.ts"
import { type OnNotifications, openClient } from "./wire/client.ts"

export type DaemonClient = Client<RpcGroup.Rpcs<typeof LocalApi>>

const refuse = (method: string, failure: RpcFailure) =>
  Effect.flatMap(
    Effect.promise(() => Promise.all([import("./Api.ts"), import("./wire/refusals.ts")])),
    ([api, { fromWire }]) => {
      const { errorSchema } = api.LocalApi.requests.get(method) as unknown as Rpc.AnyWithProps
      return Effect.fail(fromWire(errorSchema.ast, failure))
    },
  )

export const ownDaemonClient = (
  channel: Channel,
  onNotifications?: OnNotifications,
): Effect.Effect<DaemonClient, never, Scope.Scope> =>
  Effect.map(openClient(channel, onNotifications, Infinity), (client) => ({
    ...client,
    call: (method, params) =>
      Effect.catchTag(client.peer.request(method, params), "RpcFailure", (failure) => refuse(method, failure)) as never,
  }))
