// Takes what is no record out of a log. It is kept in a file beside the chat, until the person deletes that.
import { basename, dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import { limits } from "../../domain/limits.ts"
import { LineFramer } from "../../domain/lines.ts"
import type { Damage } from "../../services/Chats.ts"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"
import { parseRecord, type Segment } from "./segments.ts"

type Files = FileSystem["Type"]

const findings = {
  torn: "its log ended in half a record, which is kept in",
  damaged: "its log had a line that is no record, which is kept in",
  missing: "its log has become shorter, so records are missing. See",
} as const

/** The name tells where it was found, so a salvage that a crash cut short can be repeated. */
const setAside = (fs: Files, kind: keyof typeof findings, segment: string, position: number, bytes: Uint8Array) =>
  fs.writeAtomic(join(dirname(dirname(segment)), `${kind}-${basename(segment, ".ndjson")}-${position}.txt`), bytes)

/** Makes a segment end in a whole record, and gives its new size. */
export const salvageTail = Effect.fnUntraced(function* (fs: Files, { path, size }: Segment) {
  const file = yield* fs.open(path, "write")
  let tail: Buffer = Buffer.alloc(0)
  for (let span = 4096; tail.length < size && !tail.includes(0x0a); span *= 8) {
    tail = yield* file.read(Math.max(0, size - span), Math.min(span, size))
  }
  tail = tail.subarray(tail.lastIndexOf(0x0a) + 1)
  if (tail.length === 0) return size
  if (parseRecord(tail) !== undefined || tail.toString().trim() === "") {
    return yield* Effect.as(file.write(size, Buffer.from("\n")), size + 1)
  }
  yield* setAside(fs, "torn", path, size - tail.length, tail)
  return yield* Effect.as(file.truncate(size - tail.length), size - tail.length)
}, Effect.scoped)

/** Blanks each bad line, so that every record keeps its place for those who are reading. */
export const salvageLines = Effect.fnUntraced(function* (fs: Files, { path, size }: Segment) {
  const file = yield* fs.open(path, "write")
  for (let position = 0, span = 1 << 20; position < size;) {
    const block = yield* file.read(position, Math.min(span, size - position))
    const isLast = block.length < span || span > limits.storeLineBytes
    const whole = block.lastIndexOf(0x0a) + 1 || (isLast ? block.length : 0)
    if (block.length === 0) break
    if (whole === 0) span *= 2
    const ended = Buffer.concat([block.subarray(0, whole), Buffer.from("\n")])
    for (const line of new LineFramer(Infinity).push(ended)) {
      if (!(line instanceof Buffer) || parseRecord(line) !== undefined) continue
      const start = position + line.byteOffset - ended.byteOffset
      yield* setAside(fs, "damaged", path, start, line)
      yield* file.write(start, Buffer.alloc(line.length, " "))
    }
    position += whole
  }
  yield* file.sync
}, Effect.scoped)

export const noteMissing = (fs: Files, directory: string, expected: number, found: number) =>
  fs.writeAtomic(
    join(directory, `missing-${expected}.txt`),
    `The log in events/ had ${expected} bytes when it was last written, and ${found} when it was next opened.\n`,
  )

export const listSalvage = (fs: Files, directory: string, name: string): Effect.Effect<Array<Damage>, FileError> =>
  Effect.map(fs.list(directory), (files) =>
    Object.entries(findings).flatMap(([kind, finding]) =>
      files
        .filter((file) => file.startsWith(`${kind}-`) && file.endsWith(".txt"))
        .map((file) => ({
          path: join(directory, file),
          problem: `${name} works, but ${finding} ${file}`,
          isSetAside: true,
        })),
    ),
  )
