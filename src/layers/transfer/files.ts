// Large files, a block at a time.
import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { FileError, FileSystem, OpenFile } from "../../services/FileSystem.ts"

export const sha256Of = (fs: FileSystem["Type"], path: string, size: number): Effect.Effect<string, FileError> =>
  Effect.suspend(() =>
    Stream.runFold(fs.readBlocks(path, { end: size }), createHash("sha256"), (hash, block) => hash.update(block)),
  ).pipe(Effect.map((hash) => hash.digest("hex")))

export const writeAll = <E>(file: OpenFile, blocks: Stream.Stream<Buffer, E>): Effect.Effect<number, E | FileError> =>
  Stream.runFoldEffect(blocks, 0, (position, block) => Effect.as(file.write(position, block), position + block.length))

/** Creates a file whose content is on disk. Its name is not, until the folder is synced. */
export const createSynced = <E>(
  fs: FileSystem["Type"],
  path: string,
  blocks: Stream.Stream<Buffer, E>,
): Effect.Effect<void, E | FileError> =>
  Effect.scoped(Effect.flatMap(fs.open(path, "create"), (file) => Effect.zipRight(writeAll(file, blocks), file.sync)))
