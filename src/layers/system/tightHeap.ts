import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** A job that reads less makes too little garbage to be worth the extra collections. */
export const largeBytes = 2 ** 26

let holders = 0

const growBy = (percent: number): Effect.Effect<void> =>
  Effect.promise(async () => (await import("node:v8")).setFlagsFromString(`--heap-growing-percent=${percent}`))

/**
 * For a long job that makes much garbage, where V8 would let the heap grow fourfold between collections.
 * The default comes back afterwards, because a code cache saved under other flags is rejected.
 */
export const tightHeap: Effect.Effect<void, never, Scope.Scope> = Effect.acquireRelease(
  Effect.suspend(() => (holders++ === 0 ? growBy(30) : Effect.void)),
  () => Effect.suspend(() => (--holders === 0 ? growBy(0) : Effect.void)),
)
