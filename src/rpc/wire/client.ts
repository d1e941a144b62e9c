import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import { limits } from "../../domain/limits.ts"
import type { Channel } from "../../services/Channel.ts"
import { type Call, makePeer, methodNotFound, type Peer } from "./peer.ts"

export interface OpenClient {
  readonly peer: Peer
  /** Waits until the daemon has closed the connection. */
  readonly disconnected: Effect.Effect<void>
}

export type OnNotifications = (batch: ReadonlyArray<Call>) => Effect.Effect<void>

/** Reads a channel for a client. Notifications are handled in order, a read at a time, and ahead of later answers. */
export const openClient = (
  channel: Channel,
  onNotifications: OnNotifications = () => Effect.void,
  // The daemon wraps what it accepted at the depth limit in a few more levels.
  depth: number = 2 * limits.jsonDepth,
): Effect.Effect<OpenClient, never, Scope.Scope> =>
  Effect.gen(function* () {
    const peer = makePeer(channel, depth)
    const reader = peer.run((batch) => {
      const calls = batch.filter((message) => message._tag === "Call")
      for (const { id, method } of calls) if (id !== undefined) peer.respond(id, Either.left(methodNotFound(method)))
      return onNotifications(calls.filter(({ id }) => id === undefined))
    })
    const fiber = yield* Effect.forkScoped(Effect.interruptible(reader))
    return { peer, disconnected: Effect.asVoid(fiber.await) }
  })
