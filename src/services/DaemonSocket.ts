import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Channel } from "./Channel.ts"

export class DaemonUnreachable extends Data.TaggedError("DaemonUnreachable")<{
  /** Nothing listens there, so starting a daemon would help. */
  readonly absent: boolean
  readonly message: string
}> {}

export class DaemonSocket extends Context.Tag("acpmux/DaemonSocket")<
  DaemonSocket,
  {
    /** Connects only to a socket that this user owns. */
    readonly connect: (path: string) => Effect.Effect<Channel, DaemonUnreachable, Scope.Scope>
  }
>() {}
