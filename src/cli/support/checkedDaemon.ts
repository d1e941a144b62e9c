import type * as Rpc from "@effect/rpc/Rpc"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { type Client, caller } from "../../rpc/wire/call.ts"
import type { DaemonUnreachable } from "../../services/DaemonSocket.ts"
import { daemonClient } from "./daemon.ts"

/** This user's daemon, for code that also talks to other ones through one group. */
export const checkedDaemonClient = <Rpcs extends Rpc.Any>(
  group: RpcGroup.RpcGroup<Rpcs>,
): Effect.Effect<Client<Rpcs>, DaemonUnreachable, Scope.Scope> =>
  Effect.map(daemonClient(), (client) => ({ ...client, call: caller(group, client.peer) }))
