import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { limits } from "../domain/limits.ts"
import { type Line, LineFramer } from "../domain/lines.ts"
import type { FileError, FileSystem } from "../services/FileSystem.ts"

/**
 * The lines of a range of a file, last first, one array for each block. Two buffers take turns, one being read while
 * the other is in use, so a line is valid only until the next array is asked for. The first blocks are small, as most
 * readers want only the last few lines.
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
    const readTo = (end: number) => {
      const start = Math.max(first, end - Math.min(blockBytes, 4096 * 4 ** turn))
      const buffer = (buffers[turn++ % 2] ??= Buffer.allocUnsafe(Math.max(0, Math.min(blockBytes, end - first))))
      return Effect.forkDaemon(
        Effect.map(file.read(start, Math.max(0, end - start), buffer), (block) => ({ start, block })),
      )
    }
    /** The end of a line that is longer than a block. It stops growing once it is over the limit. */
    let unfinished: Array<Buffer> = []
    let unfinishedBytes = 0

    function frame(block: Buffer): Array<Line> {
      const framer = new LineFramer(limits.storeLineBytes)
      const lines = framer.push(block)
      for (const piece of unfinished) lines.push(...framer.push(piece))
      lines.push(...framer.end())
      unfinished = []
      unfinishedBytes = 0
      return lines.reverse()
    }

    let reading = yield* readTo(last)
    yield* Effect.addFinalizer(() => Fiber.await(reading))
    return Stream.unfoldEffect(
      last,
      Effect.fnUntraced(function* (end) {
        if (end <= first) return Option.none()
        const { start, block } = yield* Fiber.join(reading)
        // What lies before the block's first line end is read again, as the end of the next block.
        const cut = start === first ? 0 : block.indexOf(0x0a)
        const next = start + Math.max(0, cut)
        if (next > first) reading = yield* readTo(next)
        // Lets that read begin before this block keeps the thread busy.
        yield* Effect.yieldNow()
        if (cut !== -1) return Option.some([frame(block.subarray(cut)), next] as const)
        if (unfinishedBytes <= limits.storeLineBytes) unfinished.unshift(Buffer.from(block))
        unfinishedBytes += block.length
        return Option.some([[] as Array<Line>, next] as const)
      }),
    )
  }).pipe(Stream.unwrapScoped)
