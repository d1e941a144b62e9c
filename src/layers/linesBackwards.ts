import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { limits } from "../domain/limits.ts"
import { type Line, LineFramer } from "../domain/lines.ts"
import type { FileError, FileSystem } from "../services/FileSystem.ts"

/** The lines of a range of a file, last first, one array for each block. The next block is read meanwhile. */
export const linesBackwards = (
  fs: FileSystem["Type"],
  path: string,
  { start: first = 0, end: last, blockBytes = 256 * 1024 }: { start?: number; end: number; blockBytes?: number },
): Stream.Stream<ReadonlyArray<Line>, FileError> =>
  Effect.gen(function* () {
    const file = yield* fs.open(path, "read")
    const scope = yield* Effect.scope
    const startOf = (end: number): number => Math.max(first, end - blockBytes)
    const readTo = (end: number) => Effect.forkIn(file.read(startOf(end), Math.max(0, end - startOf(end))), scope)
    /** The end of a line whose start has not been read yet. It stops growing once it is over the limit. */
    let unfinished: Array<Buffer> = []

    function frame(block: Buffer, isFirst: boolean): Array<Line> {
      const cut = isFirst ? 0 : block.indexOf(0x0a)
      if (cut === -1) {
        if ((unfinished.length - 1) * blockBytes <= limits.storeLineBytes) unfinished.unshift(block)
        return []
      }
      const framer = new LineFramer(limits.storeLineBytes)
      const lines = framer.push(block.subarray(cut))
      for (const piece of unfinished) lines.push(...framer.push(piece))
      lines.push(...framer.end())
      unfinished = [block.subarray(0, cut)]
      return lines.reverse()
    }

    let reading = yield* readTo(last)
    return Stream.unfoldEffect(
      last,
      Effect.fnUntraced(function* (end) {
        if (end <= first) return Option.none()
        const start = startOf(end)
        const block = yield* Fiber.join(reading)
        if (start > first) reading = yield* readTo(start)
        // Lets that read begin before this block keeps the thread busy.
        yield* Effect.yieldNow()
        return Option.some([frame(block, start === first), start] as const)
      }),
    )
  }).pipe(Stream.unwrapScoped)
