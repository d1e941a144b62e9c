import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** A job that reads less makes too little garbage to be worth the extra collections. */
export const largeBytes = 2 ** 26

let holders = 0

const growBy = (oldPercent: number, youngFactor: number): Effect.Effect<void> =>
  Effect.promise(async () => {
    const { setFlagsFromString } = await import("node:v8")
    setFlagsFromString(`--heap-growing-percent=${oldPercent} --semi-space-growth-factor=${youngFactor}`)
  })

/**
 * For a long job that makes much garbage, where V8 would let the old objects grow fourfold between collections, and
 * give the young ones 64 MiB. The defaults come back afterwards, because a code cache saved under others is rejected.
 */
export const tightHeap: Effect.Effect<void, never, Scope.Scope> = Effect.acquireRelease(
  Effect.suspend(() => (holders++ === 0 ? growBy(30, 1) : Effect.void)),
  () => Effect.suspend(() => (--holders === 0 ? growBy(0, 2) : Effect.void)),
)
