import { setFlagsFromString } from "node:v8"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

const growBy = (percent: number): Effect.Effect<void> =>
  Effect.sync(() => setFlagsFromString(`--heap-growing-percent=${percent}`))

/**
 * V8 lets a busy heap reach four times its live size, which costs a large move 60 MiB. The effect that this gives
 * makes it collect sooner. The scope's end restores the default, as a code cache made under other flags is rejected.
 */
export const makeTightenHeap: Effect.Effect<Effect.Effect<void>, never, Scope.Scope> = Effect.as(
  Effect.addFinalizer(() => growBy(0)),
  growBy(50),
)
