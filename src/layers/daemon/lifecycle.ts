import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { requireLocalPerson } from "../../domain/actor.ts"
import type { Lifecycle } from "../../services/Lifecycle.ts"

export function makeLifecycle(pid: number): Lifecycle["Type"] {
  const stopping = Effect.unsafeMakeLatch(false)
  return {
    pid,
    listen: null,
    stopping,
    stop: (actor) =>
      Effect.suspend(() =>
        // The next daemon takes its environment and its agents from whoever starts it.
        Either.map(requireLocalPerson(actor, "stop the daemon"), () => void setImmediate(() => stopping.unsafeOpen())),
      ),
  }
}
