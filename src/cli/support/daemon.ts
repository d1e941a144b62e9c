import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { connectDaemon } from "../../layers/DaemonSocket.ts"
import { homeFrom } from "../../layers/Home.ts"
import { connectOrStart } from "../../layers/startDaemon.ts"
import { type DaemonClient, ownDaemonClient } from "../../rpc/ownDaemon.ts"
import { type OnNotifications } from "../../rpc/wire/client.ts"
import type { DaemonUnreachable } from "../../services/DaemonSocket.ts"

/** A client of this user's daemon, which is started if need be. */
export const daemonClient = (
  onNotifications?: OnNotifications,
): Effect.Effect<DaemonClient, DaemonUnreachable, Scope.Scope> =>
  Effect.flatMap(connectOrStart(homeFrom(process.env)), (channel) => ownDaemonClient(channel, onNotifications))

/** Undefined if no daemon runs. It starts none. */
export const runningClient: Effect.Effect<DaemonClient | undefined, DaemonUnreachable, Scope.Scope> = Effect.suspend(
  () => connectDaemon(homeFrom(process.env).socket),
).pipe(
  Effect.flatMap((channel) => ownDaemonClient(channel)),
  Effect.catchIf(
    ({ absent }) => absent,
    () => Effect.succeed(undefined),
  ),
)
