import * as Effect from "effect/Effect"
import { own } from "../../domain/json.ts"
import { type Cargo, filesOf, type Held, type MoveRefused, moveRefusal, type PageRef } from "../../domain/move.ts"

export type Appender = <E, R>(
  page: PageRef,
  write: Effect.Effect<unknown, E, R>,
) => Effect.Effect<void, E | MoveRefused, R>

/** Makes each page wait for the one before it. A file then has no holes, and its size tells where to resume. */
export function makeAppender(cargo: Cargo, held: Held): Appender {
  const files = new Map(
    filesOf(cargo).map(({ path, size }) => [path, { size, end: own(held, path) ?? 0, grew: Effect.unsafeMakeLatch() }]),
  )
  return ({ path, offset, length }, write) =>
    Effect.gen(function* () {
      const file = files.get(path)
      if (file === undefined || offset + length > file.size) {
        return yield* moveRefusal("move.page", `the move holds no such part of ${path}`)
      }
      while (file.end < offset) yield* file.grew.await
      if (file.end > offset) return yield* moveRefusal("move.page", `${path} has that part already`)
      yield* write
      file.end = offset + length
      const { grew } = file
      file.grew = Effect.unsafeMakeLatch()
      yield* grew.open
    })
}
