import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { limits } from "../domain/limits.ts"
import { type Line, LineFramer } from "../domain/lines.ts"
import type { FileError, FileSystem } from "../services/FileSystem.ts"

/**
 * The lines of a range of a file, last first, one array for each block. Two buffers take turns, one being read while
 * the other is in use, so a line is valid only until the next array is asked for.
 */
export const linesBackwards = (
  fs: FileSystem["Type"],
  path: string,
  { start: first = 0, end: last, blockBytes = 256 * 1024 }: { start?: number; end: number; blockBytes?: number },
): Stream.Stream<ReadonlyArray<Line>, FileError> =>
  Effect.gen(function* () {
    const file = yield* fs.open(path, "read")
    const buffers: Array<Buffer> = []
    let turn = 0
    const startOf = (end: number): number => Math.max(first, end - blockBytes)
    const readTo = (end: number) => {
      const length = Math.max(0, end - startOf(end))
      const buffer = (buffers[turn++ % 2] ??= Buffer.allocUnsafe(length))
      return Effect.forkDaemon(file.read(startOf(end), length, buffer))
    }
    /** The end of a line that is longer than a block. It stops growing once it is over the limit. */
    let unfinished: Array<Buffer> = []

    function frame(block: Buffer): Array<Line> {
      const framer = new LineFramer(limits.storeLineBytes)
      const lines = framer.push(block)
      for (const piece of unfinished) lines.push(...framer.push(piece))
      lines.push(...framer.end())
      unfinished = []
      return lines.reverse()
    }

    let reading = yield* readTo(last)
    yield* Effect.addFinalizer(() => Fiber.await(reading))
    return Stream.unfoldEffect(
      last,
      Effect.fnUntraced(function* (end) {
        if (end <= first) return Option.none()
        const start = startOf(end)
        const block = yield* Fiber.join(reading)
        // What lies before the block's first line end is read again, as the end of the next block.
        const cut = start === first ? 0 : block.indexOf(0x0a)
        const next = start + Math.max(0, cut)
        if (next > first) reading = yield* readTo(next)
        // Lets that read begin before this block keeps the thread busy.
        yield* Effect.yieldNow()
        if (cut !== -1) return Option.some([frame(block.subarray(cut)), next] as const)
        if ((unfinished.length - 1) * blockBytes <= limits.storeLineBytes) unfinished.unshift(Buffer.from(block))
        return Option.some([[] as Array<Line>, next] as const)
      }),
    )
  }).pipe(Stream.unwrapScoped)
