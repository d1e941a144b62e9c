import type * as Effect from "effect/Effect"
import type { ConnectionLost } from "../domain/jsonRpc.ts"
import type { Line } from "../domain/lines.ts"

/** Whole messages in both directions, over a socket, a pair of pipes or a WebSocket. */
export interface Channel {
  /** The messages of one read. Nothing more is read until the next call, which holds a fast sender back. */
  readonly receive: Effect.Effect<ReadonlyArray<Line>, ConnectionLost>
  /** Never waits. After the other side has gone it does nothing. */
  readonly send: (messages: ReadonlyArray<string>) => void
  readonly unsentBytes: () => number
  /** Waits until all that was sent so far has left this process, or never can. */
  readonly drained: Effect.Effect<void>
  /** Tells the other side that nothing more will be sent. */
  readonly finish: Effect.Effect<void>
  /** Waits until nothing more can be sent. */
  readonly closed: Effect.Effect<void>
}
