// Copies a file that may still be arriving. Its checksum is taken of the very bytes that are checked.
import * as Effect from "effect/Effect"
import { limits } from "../../domain/limits.ts"
import { bytesOf, type Line, LineFramer, type Pieces } from "../../domain/lines.ts"
import { type FileSystem, ifExists } from "../../services/FileSystem.ts"
import { emptyDigest } from "./files.ts"

const blockBytes = 1 << 20
/** While a sync runs, other chats' syncs wait for it. So none may have much to write. */
const mostUnsyncedBytes = 128 << 20

/** The block is valid only until the pieces have been written. */
type Convert = (block: Buffer, isLast: boolean) => Pieces

export const unchanged: Convert = (block) => [block]

export function byLine(check: (lines: ReadonlyArray<Line>) => Pieces): Convert {
  const framer = new LineFramer(limits.storeLineBytes)
  return (block, isLast) => {
    const rest = block.lastIndexOf(0x0a) + 1
    // The framer holds on to the start of a line, so that is copied.
    const lines = [...framer.push(block.subarray(0, rest)), ...framer.push(Buffer.from(block.subarray(rest)))]
    return check(isLast ? [...lines, ...framer.end()] : lines)
  }
}

function joined(pieces: Pieces, usual: Buffer): Buffer {
  const size = pieces.reduce((sum, piece) => sum + bytesOf(piece), 0)
  const buffer = size > usual.length ? Buffer.allocUnsafe(size) : usual
  let end = 0
  for (const piece of pieces) {
    if (typeof piece === "string") buffer.write(piece, end)
    else buffer.set(piece, end)
    end += bytesOf(piece)
  }
  return buffer.subarray(0, end)
}

interface Route {
  readonly from: string
  readonly to: string
  readonly size: number
  readonly convert: Convert
}

/** Makes copies that take turns, and share their buffers. A copy that has failed or been interrupted cannot go on. */
export function makeCopier(fs: FileSystem["Type"]) {
  const pair = (bytes: number): [Buffer, Buffer] => [Buffer.allocUnsafe(bytes), Buffer.allocUnsafe(bytes)]
  const [inputs, outputs] = [pair(blockBytes), pair(2 * blockBytes)]

  return ({ from, to, size, convert }: Route) => {
    const digest = emptyDigest()
    let [written, synced] = [0, 0]

    /** Goes as far as the file has arrived, and says whether that is its end. */
    const advance = Effect.gen(function* () {
      if (digest.bytes === size) return true
      const source = yield* ifExists(fs.open(from, "read"))
      if (source === undefined) return false
      const target = yield* fs.open(to, "write")
      const read = () => source.read(digest.bytes, Math.min(blockBytes, size - digest.bytes), inputs.reverse()[0])
      const take = (block: Buffer): Buffer => {
        digest.hash.update(block)
        return joined(convert(block, digest.bytes === size), outputs.reverse()[0] ?? outputs[0])
      }

      let output: Buffer = Buffer.alloc(0)
      for (let block = yield* read(); block.length > 0;) {
        const [current, position] = [block, written]
        digest.bytes += block.length
        written += output.length
        // The next block is read and the last one written while this one is checked.
        const steps = [read(), target.write(position, output), Effect.sync(() => take(current))] as const
        ;[block, , output] = yield* Effect.all(steps, { concurrency: "unbounded" })
        if (written - synced < mostUnsyncedBytes) continue
        yield* target.sync
        synced = written
      }
      yield* target.write(written, output)
      written += output.length
      if (digest.bytes === size) yield* target.sync
      return digest.bytes === size
    }).pipe(Effect.scoped)

    return { to, advance, size: () => written, sha256: () => digest.hash.copy().digest("hex") }
  }
}
