// Reading a log's numbered segment files, from either end and from any record, without scanning what is skipped.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import type { Logged, LogRecord } from "../../domain/events.ts"
import { isObject, parseJson } from "../../domain/json.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import type { LogRange } from "../../services/Chats.ts"
import type { FileError, FileSystem, OpenFile } from "../../services/FileSystem.ts"
import { linesBackwards } from "../linesBackwards.ts"

export interface Segment {
  readonly path: string
  /** Only whole records lie before it. */
  readonly size: number
}

const blockBytes = 256 * 1024
const probeBytes = 16 * 1024
const head = /^\{"seq":(\d+),"at":\d+,"dir":"(in|out|mux)","kind":"([\w./$-]*)"/

/** What the start of a line says of its record, if it has the usual form. */
export function headOf(line: string): Pick<LogRecord, "seq" | "dir" | "kind"> | undefined {
  const [, seq, dir, kind] = head.exec(line) ?? []
  return kind === undefined ? undefined : { seq: Number(seq), dir: dir as LogRecord["dir"], kind }
}

export function parseRecord(bytes: Buffer): Logged | undefined {
  const line = bytes.toString().trim()
  const value = Either.getOrUndefined(parseJson(line, limits.jsonDepth + 8))
  if (!isObject(value)) return undefined
  const { seq, at, dir, kind, msg } = value
  const isRecord = typeof seq === "number" && typeof at === "number" && typeof kind === "string" && isObject(msg)
  return isRecord && (dir === "in" || dir === "out" || dir === "mux") ? { seq, at, dir, kind, msg, line } : undefined
}

/** The first line that starts in a small window at `position`. */
const probe = (
  file: OpenFile,
  position: number,
): Effect.Effect<{ seq: number; start: number } | undefined, FileError> =>
  Effect.map(file.read(position, probeBytes), (block) => {
    const found = (position === 0 ? /^\{"seq":(\d+),/ : /(?<=\n)\{"seq":(\d+),/).exec(block.toString("latin1"))
    return found === null ? undefined : { seq: Number(found[1]), start: position + found.index }
  })

/** Two line starts around the record `seq`: those before `start` are lower, and those from `end` on are higher. */
const bracket = Effect.fnUntraced(function* (fs: FileSystem["Type"], { path, size }: Segment, seq: number) {
  let start = 0
  let end = size
  if (size <= probeBytes) return { start, end }
  const file = yield* fs.open(path, "read")
  for (let ceiling = size; ceiling - start > probeBytes;) {
    const middle = Math.floor((start + ceiling) / 2)
    const found = yield* probe(file, middle)
    if (found !== undefined && found.seq <= seq && found.start < ceiling) start = found.start
    else {
      if (found !== undefined && found.seq > seq) end = Math.min(end, found.start)
      ceiling = middle
    }
  }
  return { start, end }
}, Effect.scoped)

/** Likewise, the indexes of the first and the last segment that can hold it. */
const bracketSegments = Effect.fnUntraced(function* (
  fs: FileSystem["Type"],
  segments: ReadonlyArray<Segment>,
  seq: number,
) {
  let first = 0
  let last = segments.length - 1
  for (let ceiling = last; first < ceiling;) {
    const middle = Math.ceil((first + ceiling) / 2)
    const opened = fs.open((segments[middle] as Segment).path, "read")
    const found = yield* Effect.scoped(Effect.flatMap(opened, (file) => probe(file, 0)))
    if (found !== undefined && found.seq <= seq) first = middle
    else {
      ceiling = middle - 1
      if (found !== undefined) last = ceiling
    }
  }
  return { first, last }
})

/** A line that is no record is skipped, and reported. */
export function readSegments(
  fs: FileSystem["Type"],
  segments: ReadonlyArray<Segment>,
  { afterSeq = 0, beforeSeq = Infinity, newestFirst, kinds, containing }: LogRange,
  onBadLine: (path: string) => void,
): Stream.Stream<Logged, FileError> {
  const isWanted = (record: Pick<LogRecord, "seq" | "dir" | "kind">): boolean =>
    record.seq > afterSeq && record.seq < beforeSeq && (kinds?.(record) ?? true)

  function select(path: string, lines: ReadonlyArray<Line>): Array<Logged> {
    const records: Array<Logged> = []
    for (const line of lines) {
      if (!(line instanceof Oversized)) {
        if (containing !== undefined && !line.includes(containing)) continue
        const start = headOf(line.toString("latin1", 0, 128))
        if (start !== undefined && !isWanted(start)) continue
      }
      const record = line instanceof Oversized ? undefined : parseRecord(line)
      if (record === undefined) onBadLine(path)
      else if (isWanted(record)) records.push(record)
    }
    return records
  }

  return Effect.gen(function* () {
    const first = afterSeq > 0 ? (yield* bracketSegments(fs, segments, afterSeq)).first : 0
    const last = beforeSeq < Infinity ? (yield* bracketSegments(fs, segments, beforeSeq)).last : segments.length - 1
    const parts = []
    for (const [index, segment] of segments.entries()) {
      if (index < first || index > last) continue
      const start = index === first && afterSeq > 0 ? (yield* bracket(fs, segment, afterSeq)).start : 0
      const end = index === last && beforeSeq < Infinity ? (yield* bracket(fs, segment, beforeSeq)).end : segment.size
      parts.push({ path: segment.path, start, end })
    }
    return Stream.flatMap(Stream.fromIterable(newestFirst ? parts.reverse() : parts), ({ path, ...range }) =>
      (newestFirst
        ? linesBackwards(fs, path, range)
        : fs.readLines(path, limits.storeLineBytes, { ...range, blockBytes })
      ).pipe(Stream.mapConcat((lines) => select(path, lines))),
    )
  }).pipe(Stream.unwrap)
}
