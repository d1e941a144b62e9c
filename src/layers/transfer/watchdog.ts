// Settles a move whose mover has gone silent. It never guesses: a chat that may have landed stays frozen.
import { isAbsolute } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import { TransferApi } from "../../rpc/TransferApi.ts"
import { makeClient } from "../../rpc/wire/call.ts"
import { DaemonSocket } from "../../services/DaemonSocket.ts"

const leaseMs = 300_000

export const watchdog = Effect.gen(function* () {
  const sockets = yield* DaemonSocket
  const watchers = yield* FiberMap.make<string>()
  const deadlines = new Map<string, number>()

  const extend = (transferId: string): Effect.Effect<void> =>
    Effect.map(Clock.currentTimeMillis, (now) => void deadlines.set(transferId, now + leaseMs))

  const expiry = Effect.fnUntraced(function* (transferId: string) {
    for (let left = leaseMs; left > 0; left = (deadlines.get(transferId) ?? 0) - (yield* Clock.currentTimeMillis)) {
      yield* Effect.sleep(Math.min(left, leaseMs))
    }
  })

  return {
    /** Runs `settle` after each lease that passes in silence, until `ended`. */
    watch: (
      transferId: string,
      ended: Effect.Effect<void>,
      settle: Effect.Effect<void, { readonly message: string }>,
    ) =>
      Effect.zipRight(
        expiry(transferId),
        Effect.catchAll(settle, ({ message }) => Effect.logWarning(`move ${transferId} stays frozen: ${message}`)),
      ).pipe(
        Effect.forever,
        Effect.raceFirst(ended),
        Effect.ensuring(Effect.sync(() => deadlines.delete(transferId))),
        Effect.interruptible,
        FiberMap.run(watchers, transferId, { onlyIfMissing: true }),
        Effect.asVoid,
      ),
    extend,
    /** Has the target give the move up, unless it has landed there. Undefined if no target was named. */
    askTarget: (socket: string | undefined, sessionId: string, transferId: string) =>
      socket === undefined || !isAbsolute(socket)
        ? Effect.succeed(undefined)
        : sockets.connect(socket).pipe(
            Effect.flatMap((channel) => makeClient(TransferApi, channel)),
            Effect.flatMap(({ call }) => call("_acpmux/transfer_forget", { sessionId, transferId })),
            Effect.map(({ landed }) => landed),
            Effect.scoped,
            Effect.timeout("30 seconds"),
          ),
  }
})
