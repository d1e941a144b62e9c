// The bytes between a mover and an endpoint: JSON-RPC lines, and between them compressed pages with no base64.
// A page is a zero byte, which no JSON line holds, then its number and its length as 32-bit integers, then its bytes.
import { type Readable, Transform, type Writable } from "node:stream"
import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { type MoveRefused, moveRefusal, pageBytes, pagesInFlight } from "../../domain/move.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import type { Channel } from "../../services/Channel.ts"
import { freeNow } from "../system/freeNow.ts"
import { makeEffort } from "./effort.ts"

export interface Link {
  readonly channel: Channel
  /** Sends a page, and gives the number by which a later message names it. */
  readonly attach: (bytes: Buffer) => Effect.Effect<number>
  /** Runs `use` on a page that has arrived. It must inflate to exactly `length` bytes, which last until `use` ends. */
  readonly withPage: <A, E>(
    attachment: number,
    length: number,
    use: (bytes: Buffer) => Effect.Effect<A, E>,
  ) => Effect.Effect<A, E | MoveRefused>
  /** Waits until nothing more will arrive. */
  readonly ended: Effect.Effect<void>
}

const headerBytes = 9
/** Data that does not compress grows a little. */
const largestPage = pageBytes + 65_536
/** Leaves room for the pages of requests that were cancelled. */
const mostPagesHeld = 4 * pagesInFlight

/** A whole page. One that fits is compressed faster, and a sender may not ask for more memory than that. */
const windowLog = Math.log2(pageBytes)

const compress = (bytes: Buffer, level: number): Buffer =>
  zstdCompressSync(bytes, {
    chunkSize: Math.max(Math.ceil(bytes.length / 2), constants.Z_MIN_CHUNK),
    params: { [constants.ZSTD_c_compressionLevel]: level, [constants.ZSTD_c_windowLog]: windowLog },
  })

const decompress = (packed: Buffer, length: number): Buffer =>
  zstdDecompressSync(packed, {
    maxOutputLength: length,
    // One more than a page, so that zlib sees the end without taking another buffer.
    chunkSize: Math.max(length + 1, constants.Z_MIN_CHUNK),
    params: { [constants.ZSTD_d_windowLogMax]: windowLog },
  })

const now = Effect.map(Clock.currentTimeNanos, Number)

/** Passes the text on. A page that `accept` turns down ends the stream. */
function withoutPages(accept: (id: number, bytes: Buffer) => boolean): Transform {
  let header = Buffer.alloc(0)
  let body: Array<Buffer> = []
  let missing = 0
  return new Transform({
    transform(chunk: Buffer, _, done) {
      let rest = chunk
      const take = (count: number): Buffer => {
        const taken = rest.subarray(0, count)
        rest = rest.subarray(taken.length)
        return taken
      }
      while (rest.length > 0) {
        if (header.length === 0 && rest[0] !== 0) {
          this.push(take(rest.includes(0) ? rest.indexOf(0) : rest.length))
        } else if (header.length < headerBytes) {
          header = Buffer.concat([header, take(headerBytes - header.length)])
          if (header.length < headerBytes) break
          missing = header.readUInt32BE(5)
          if (missing === 0 || missing > largestPage) return done(new Error("a page has an impossible length"))
        } else {
          const piece = take(missing)
          body.push(piece)
          missing -= piece.length
          if (missing > 0) break
          if (!accept(header.readUInt32BE(1), Buffer.concat(body))) return done(new Error("too many pages wait"))
          header = Buffer.alloc(0)
          body = []
        }
      }
      done()
    },
  })
}

/** Whoever opened the streams closes them. */
export function makeLink(input: Readable, output: Writable): Link {
  const waiting = new Map<number, Buffer>()
  let inUse = 0
  let nextId = 0
  const effort = makeEffort()
  const text = withoutPages((id, bytes) => waiting.set(id, bytes).size + inUse <= mostPagesHeld)
  const ended = Effect.unsafeMakeLatch()
  text.on("close", () => ended.unsafeOpen())
  input.on("error", () => text.destroy()).pipe(text)
  const channel = lineChannel(text, output)

  const attach: Link["attach"] = Effect.fnUntraced(function* (bytes) {
    const start = yield* now
    const packed = compress(bytes, effort.level())
    effort.note(bytes.length, start, yield* now)
    const header = Buffer.alloc(headerBytes)
    const id = nextId++
    header.writeUInt32BE(id, 1)
    header.writeUInt32BE(packed.length, 5)
    if (output.writable) {
      output.write(header)
      output.write(packed, () => freeNow(packed))
    }
    return id
  })

  const inflate = (attachment: number, length: number) =>
    Effect.suspend(() => {
      const packed = waiting.get(attachment) ?? Buffer.alloc(0)
      waiting.delete(attachment)
      const damaged = () => moveRefusal("move.page", `a page does not hold the ${length} bytes that it declares`)
      return Effect.try({ try: () => decompress(packed, length), catch: damaged }).pipe(
        Effect.tap(() => freeNow(packed)),
        Effect.filterOrFail((bytes) => bytes.length === length, damaged),
      )
    })

  return {
    channel,
    attach,
    withPage: (attachment, length, use) =>
      Effect.acquireUseRelease(
        Effect.sync(() => inUse++),
        () => Effect.flatMap(inflate(attachment, length), (bytes) => Effect.tap(use(bytes), () => freeNow(bytes))),
        () => Effect.sync(() => inUse--),
      ),
    ended: ended.await,
  }
}
