// A client that can follow one chat.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Event } from "../../domain/events.ts"
import { isObject, type JsonObject } from "../../domain/json.ts"
import { daemonClient } from "../support/daemon.ts"
import { stdoutDrained } from "../support/output.ts"
import { shownKinds } from "./render.ts"

type OnEvents = (events: ReadonlyArray<Event>) => Effect.Effect<void>

export const connectChat = Effect.gen(function* () {
  let early: Array<Event> = []
  let onEvents: OnEvents | undefined
  const accepted = yield* Deferred.make<JsonObject>()

  const client = yield* daemonClient((batch) => {
    const events = batch.filter(({ method }) => method === "_acpmux/event").map(({ params }) => params as Event)
    const receipt = batch.find(({ method }) => method === "_acpmux/prompt_accepted")?.params
    if (isObject(receipt)) Deferred.unsafeDone(accepted, Effect.succeed(receipt))
    if (onEvents !== undefined) return Effect.zipRight(onEvents(events), stdoutDrained)
    return Effect.sync(() => early.push(...events))
  })
  client.peer.notify("initialize", { protocolVersion: 1, clientInfo: { name: "cli" } })

  return {
    ...client,
    /** The first `_acpmux/prompt_accepted`. */
    accepted: Deferred.await(accepted),
    /** Later records are kept until `listen`. */
    attach: (sessionId: string, limit: number, kinds: ReadonlyArray<string> = shownKinds) =>
      Effect.suspend(() => {
        early = []
        return client.call("_acpmux/attach", { sessionId, limit, eventStream: true, kinds })
      }),
    listen: (handler: OnEvents): Effect.Effect<void, never, Scope.Scope> =>
      Effect.acquireRelease(
        Effect.suspend(() => {
          onEvents = handler
          return handler(early.splice(0))
        }),
        () => Effect.sync(() => (onEvents = undefined)),
      ),
  }
})

export type FollowingClient = Effect.Effect.Success<typeof connectChat>
