import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Actor } from "../domain/actor.ts"
import type { AccessError } from "../domain/errors.ts"

/** The running daemon itself. */
export class Lifecycle extends Context.Tag("acpmux/Lifecycle")<
  Lifecycle,
  {
    readonly pid: number
    /** The WebSocket listener's `host:port`, once there is one. */
    listen: string | null
    /** Opening it shuts the daemon down. */
    readonly stopping: Effect.Latch
    /** Opens `stopping`, once the answer has had its chance to leave. */
    readonly stop: (actor: Actor) => Effect.Effect<void, AccessError>
  }
>() {}
