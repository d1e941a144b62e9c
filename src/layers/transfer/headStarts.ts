import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"

/** Holds work that was begun for a later step. That step may never come, so each is let go after a minute. */
export const makeHeadStarts = Effect.fnUntraced(function* <A>() {
  const held = new Map<string, A>()
  const fibers = yield* FiberMap.make<string>()

  /** Stops the work where it is, and hands it over. */
  const take = (key: string): Effect.Effect<A | undefined> =>
    Effect.map(FiberMap.remove(fibers, key), () => {
      const value = held.get(key)
      held.delete(key)
      return value
    })

  const keep = (key: string, value: A, work: Effect.Effect<void> = Effect.void): Effect.Effect<void> =>
    Effect.suspend(() => {
      held.set(key, value)
      const expiry = Effect.delay(
        Effect.sync(() => held.delete(key)),
        "1 minute",
      )
      return Effect.asVoid(FiberMap.run(fibers, key, Effect.interruptible(Effect.zipRight(work, expiry))))
    })

  return { take, keep }
})
