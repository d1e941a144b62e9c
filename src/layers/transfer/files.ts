// Large files, a block at a time. Buffers are used again: the collector lets some 60 MiB of spent ones pile up.
import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { limits } from "../../domain/limits.ts"
import { type Line, LineFramer } from "../../domain/lines.ts"
import type { FileError, FileSystem, OpenFile } from "../../services/FileSystem.ts"

type Fs = FileSystem["Type"]

/** A file's content, as batches of bytes and text. */
export type Content<E> = Stream.Stream<ReadonlyArray<Buffer | string>, E>

export const blockBytes = 256 * 1024

/** For one file after another. */
export function makeSha256(fs: Fs): (path: string, size: number) => Effect.Effect<string, FileError> {
  const buffer = Buffer.allocUnsafe(4 * blockBytes)
  return Effect.fnUntraced(function* (path, size) {
    const file = yield* fs.open(path, "read")
    const hash = createHash("sha256")
    for (let position = 0; position < size; position += buffer.length) {
      hash.update(yield* file.read(position, Math.min(buffer.length, size - position), buffer))
    }
    return hash.digest("hex")
  }, Effect.scoped)
}

/** Each block is valid only until the next is read. */
const passingBlocks = (fs: Fs, path: string): Stream.Stream<Buffer, FileError> =>
  Stream.unwrapScoped(
    Effect.map(fs.open(path, "read"), (file) => {
      const buffer = Buffer.allocUnsafe(blockBytes)
      return Stream.unfoldEffect(0, (position) =>
        Effect.map(file.read(position, blockBytes, buffer), (block) =>
          block.length === 0 ? Option.none() : Option.some([block, position + block.length] as const),
        ),
      )
    }),
  )

export const contentOf = (fs: Fs, path: string): Content<FileError> =>
  Stream.map(passingBlocks(fs, path), (block) => [block])

/** The lines of a log or a store. Each batch is valid only until the next is read. */
export const passingLines = (fs: Fs, path: string): Stream.Stream<ReadonlyArray<Line>, FileError> =>
  Stream.suspend(() => {
    const framer = new LineFramer(limits.storeLineBytes)
    const batches = Stream.map(passingBlocks(fs, path), (block) => {
      const rest = block.lastIndexOf(0x0a) + 1
      // The framer holds on to the start of a line, so that is copied.
      return [...framer.push(block.subarray(0, rest)), ...framer.push(Buffer.from(block.subarray(rest)))]
    })
    return Stream.concat(
      batches,
      Stream.sync(() => framer.end()),
    )
  })

export const writeAll = <E>(file: OpenFile, content: Content<E>): Effect.Effect<number, E | FileError> =>
  Effect.suspend(() => {
    const usual = Buffer.allocUnsafe(2 * blockBytes)
    return Stream.runFoldEffect(content, 0, (position, pieces) => {
      const size = pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0)
      const buffer = size > usual.length ? Buffer.allocUnsafe(size) : usual
      let end = 0
      for (const piece of pieces) end += typeof piece === "string" ? buffer.write(piece, end) : piece.copy(buffer, end)
      return Effect.as(file.write(position, buffer.subarray(0, end)), position + end)
    })
  })

/** Creates a file whose content is on disk. Its name is not, until the folder is synced. */
export const createSynced = <E>(fs: Fs, path: string, content: Content<E>): Effect.Effect<void, E | FileError> =>
  Effect.scoped(Effect.flatMap(fs.open(path, "create"), (file) => Effect.zipRight(writeAll(file, content), file.sync)))
