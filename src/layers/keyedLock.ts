import * as Effect from "effect/Effect"

type Lock = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

type KeyedLock = (key: string) => Lock

/**
 * A mutex that serves its waiters in the order in which they came. Effect's semaphore wakes all of them at each release,
 * which lets a newcomer pass, and costs time and memory by the square of their number.
 */
export function makeLock(): Lock {
  /** The holder is the first. */
  const line = new Set<Effect.Latch>()
  return (effect) =>
    Effect.uninterruptibleMask((restore) => {
      const turn = Effect.unsafeMakeLatch(false)
      const isFree = line.add(turn).size === 1
      const leave = Effect.sync(() => {
        line.delete(turn)
        line.values().next().value?.unsafeOpen()
      })
      return Effect.ensuring(restore(isFree ? effect : Effect.zipRight(turn.await, effect)), leave)
    })
}

/** One mutex for each key, kept only while it is in use. */
export function makeKeyedLock(): KeyedLock {
  const locks = new Map<string, { readonly lock: Lock; users: number }>()
  return (key) => (effect) =>
    Effect.acquireUseRelease(
      Effect.sync(() => {
        const shared = locks.get(key) ?? { lock: makeLock(), users: 0 }
        shared.users++
        locks.set(key, shared)
        return shared
      }),
      ({ lock }) => lock(effect),
      (shared) => Effect.sync(() => --shared.users === 0 && locks.delete(key)),
    )
}
