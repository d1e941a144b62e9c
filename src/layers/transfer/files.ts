// Large files, a block at a time. Buffers are used again: the collector lets some 60 MiB of spent ones pile up.
import { createHash, type Hash } from "node:crypto"
import * as Effect from "effect/Effect"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"

type Fs = FileSystem["Type"]

export const blockBytes = 512 * 1024

/** The checksum of a file's first `bytes`, which can be carried on. */
export interface Digest {
  readonly hash: Hash
  bytes: number
}

export const emptyDigest = (): Digest => ({ hash: createHash("sha256"), bytes: 0 })

/** Gives the sha256 of the first `size` bytes, for one file after another. */
export function makeSha256(fs: Fs): (path: string, size: number, begun?: Digest) => Effect.Effect<string, FileError> {
  const buffer = Buffer.allocUnsafe(2 * blockBytes)
  return Effect.fnUntraced(function* (path, size, begun) {
    const digest = begun !== undefined && begun.bytes <= size ? begun : emptyDigest()
    const file = yield* fs.open(path, "read")
    while (digest.bytes < size) {
      const block = yield* file.read(digest.bytes, Math.min(buffer.length, size - digest.bytes), buffer)
      if (block.length === 0) break
      digest.hash.update(block)
      digest.bytes += block.length
    }
    return digest.hash.copy().digest("hex")
  }, Effect.scoped)
}

const copy = Effect.fnUntraced(function* (fs: Fs, from: string, to: string) {
  const [source, target] = [yield* fs.open(from, "read"), yield* fs.open(to, "create")]
  const buffer = Buffer.allocUnsafe(blockBytes)
  for (let position = 0; ; position += blockBytes) {
    const block = yield* source.read(position, blockBytes, buffer)
    yield* target.write(position, block)
    if (block.length < blockBytes) return yield* target.sync
  }
}, Effect.scoped)

/** Gives a file a second name, or on another file system a synced copy. The name is on disk once its folder is synced. */
export const linkOrCopy = (fs: Fs, from: string, to: string): Effect.Effect<void, FileError> =>
  Effect.orElse(fs.link(from, to), () => copy(fs, from, to))
