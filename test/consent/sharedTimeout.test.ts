import { expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { sharedTimeout } from "../../src/layers/consent/sharedTimeout.ts"

it.scoped("gives each wait its own full time, and interrupts only those that run out", () =>
  Effect.gen(function* () {
    const inTime = yield* sharedTimeout(1000)
    const stopped = []
    const wait = (startsAt, takes) =>
      Effect.sleep(takes).pipe(
        Effect.onInterrupt(() => Effect.sync(() => stopped.push(startsAt))),
        inTime,
        Effect.isSuccess,
        Effect.zip(TestClock.currentTimeMillis),
        Effect.delay(startsAt),
      )
    const all = yield* Effect.fork(
      Effect.all([wait(0, 10), wait(5, 5000), wait(900, 999), wait(950, 1001), wait(4000, 5000)], { concurrency: 5 }),
    )
    yield* TestClock.adjust(10_000)
    expect(yield* Fiber.join(all)).toEqual([
      [true, 10],
      [false, 1005],
      [true, 1899],
      [false, 1950],
      [false, 5000],
    ])
    expect(stopped).toEqual([5, 950, 4000])
  }),
)
