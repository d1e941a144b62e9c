// `Effect.timeout` starts two fibers and a timer each time, which is a large part of what the gate adds to a call.
// Waits of one length run out in the order in which they began, so one timer can serve them all.
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"

type Timeout = <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E | Cause.TimeoutException>

export const sharedTimeout = (millis: number): Effect.Effect<Timeout, never, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock
    const length = Duration.unsafeToNanos(millis)
    const dueAt = new Map<Fiber.RuntimeFiber<unknown, unknown>, bigint>()
    const someWait = Effect.unsafeMakeLatch(false)

    yield* Effect.gen(function* () {
      yield* someWait.await
      const [oldest] = dueAt
      if (oldest === undefined) return someWait.unsafeClose()
      const [fiber, due] = oldest
      yield* Effect.sleep(Duration.nanos(due - clock.unsafeCurrentTimeNanos()))
      dueAt.delete(fiber)
      yield* Fiber.interruptFork(fiber)
    }).pipe(Effect.forever, Effect.interruptible, Effect.forkScoped)

    return <A, E>(effect: Effect.Effect<A, E>) =>
      Effect.flatMap(Effect.fork(Effect.interruptible(effect)), (fiber) => {
        dueAt.set(fiber, clock.unsafeCurrentTimeNanos() + length)
        fiber.addObserver(() => dueAt.delete(fiber))
        someWait.unsafeOpen()
        return Effect.flatMap(
          fiber.await,
          (exit): Effect.Effect<A, E | Cause.TimeoutException> =>
            Exit.isInterrupted(exit) ? new Cause.TimeoutException(`no answer within ${millis} ms`) : exit,
        )
      })
  })
