import type * as Rpc from "@effect/rpc/Rpc"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { connectDaemon } from "../../layers/DaemonSocket.ts"
import { homeFrom } from "../../layers/Home.ts"
import { connectOrStart } from "../../layers/startDaemon.ts"
import { type Client, makeClient } from "../../rpc/wire/call.ts"
import type { Call } from "../../rpc/wire/peer.ts"
import type { DaemonUnreachable } from "../../services/DaemonSocket.ts"

/** A client of this user's daemon, which is started if need be. A verb names only the groups that it calls. */
export const daemonClient = <Rpcs extends Rpc.Any>(
  group: RpcGroup.RpcGroup<Rpcs>,
  onNotifications?: (batch: ReadonlyArray<Call>) => Effect.Effect<void>,
): Effect.Effect<Client<Rpcs>, DaemonUnreachable, Scope.Scope> =>
  Effect.flatMap(connectOrStart(homeFrom(process.env)), (channel) => makeClient(group, channel, onNotifications))

/** Undefined if no daemon runs. It starts none. */
export const runningClient = <Rpcs extends Rpc.Any>(
  group: RpcGroup.RpcGroup<Rpcs>,
): Effect.Effect<Client<Rpcs> | undefined, DaemonUnreachable, Scope.Scope> =>
  Effect.suspend(() => connectDaemon(homeFrom(process.env).socket)).pipe(
    Effect.flatMap((channel) => makeClient(group, channel)),
    Effect.catchIf(
      ({ absent }) => absent,
      () => Effect.succeed(undefined),
    ),
  )
