// Appending to a chat's log. The caller lets one call run at a time.
import { basename, dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { type FileError, type FileSystem, ifExists, type OpenFile } from "../../services/FileSystem.ts"
import { parseRecord, type Segment } from "./segments.ts"

export interface EventLog {
  readonly segments: () => ReadonlyArray<Segment>
  readonly bytes: () => number
  /** All or nothing. */
  readonly append: (lines: ReadonlyArray<string>, durably: boolean) => Effect.Effect<void, FileError>
  readonly sync: Effect.Effect<void, FileError>
  /** Gives the file descriptor back. The next append opens it again. */
  readonly release: Effect.Effect<void>
  /** Makes the log end in a whole record, on disk. A torn one is moved to a file beside it, whose name is returned. */
  readonly mendTail: Effect.Effect<string | undefined, FileError>
}

const segmentName = /^\d{6}\.ndjson$/

export const openEventLog = Effect.fnUntraced(function* (fs: FileSystem["Type"], folder: string, segmentBytes: number) {
  const names = ((yield* ifExists(fs.list(folder))) ?? []).filter((name) => segmentName.test(name)).sort()
  const segments: Array<Segment> = yield* Effect.forEach(names, (name) =>
    Effect.map(fs.stat(join(folder, name)), ({ size }) => ({ path: join(folder, name), size })),
  )
  let writer: { readonly file: OpenFile; readonly scope: Scope.CloseableScope } | undefined
  let hasUnsyncedData = false
  let hasUnsyncedName = false
  /** A failed append may have left bytes past the last record. */
  let hasStrayBytes = false

  const release = Effect.suspend(() => {
    const scope = writer?.scope
    writer = undefined
    return scope === undefined ? Effect.void : Scope.close(scope, Exit.void)
  })

  const openWriter = Effect.fnUntraced(function* ({ path, size }: Segment) {
    if (writer === undefined) {
      const scope = yield* Scope.make()
      writer = { scope, file: yield* Scope.extend(fs.open(path, "write"), scope) }
    }
    const { file } = writer
    if (hasStrayBytes) yield* Effect.zipRight(file.truncate(size), file.sync)
    hasStrayBytes = false
    return file
  })

  const sync = Effect.gen(function* () {
    const last = segments.at(-1)
    if (last !== undefined && (hasUnsyncedData || hasStrayBytes)) yield* (yield* openWriter(last)).sync
    hasUnsyncedData = false
    if (hasUnsyncedName) yield* fs.syncDirectory(folder)
    hasUnsyncedName = false
  })

  const roll = Effect.gen(function* () {
    // Or a power cut could leave a gap in the middle of the log.
    yield* Effect.zipRight(sync, release)
    const number = Number.parseInt(basename(segments.at(-1)?.path ?? "0"), 10) + 1
    const segment = { path: join(folder, `${String(number).padStart(6, "0")}.ndjson`), size: 0 }
    yield* fs.makeDirectory(folder)
    yield* openWriter(segment)
    segments.push(segment)
    hasUnsyncedName = true
    return segment
  })

  const append: EventLog["append"] = Effect.fnUntraced(function* (lines, durably) {
    const last = segments.at(-1)
    const segment = last !== undefined && last.size < segmentBytes ? last : yield* roll
    const file = yield* openWriter(segment)
    const bytes = Buffer.from(`${lines.join("\n")}\n`)
    hasUnsyncedData = true
    yield* Effect.onError(Effect.zipRight(file.write(segment.size, bytes), durably ? sync : Effect.void), () => {
      hasStrayBytes = true
      return Effect.ignore(openWriter(segment))
    })
    segments[segments.length - 1] = { path: segment.path, size: segment.size + bytes.length }
  })

  const mendTail = Effect.gen(function* () {
    const last = segments.at(-1)
    if (last === undefined) return undefined
    const file = yield* openWriter(last)
    let tail: Buffer = Buffer.alloc(0)
    for (let span = 4096; tail.length < last.size && !tail.includes(0x0a); span *= 8) {
      tail = yield* file.read(Math.max(0, last.size - span), Math.min(span, last.size))
    }
    tail = tail.subarray(tail.lastIndexOf(0x0a) + 1)
    let { size } = last
    let savedAs: string | undefined
    if (tail.length > 0 && (parseRecord(tail) !== undefined || tail.toString().trim() === "")) {
      yield* file.write(size++, Buffer.from("\n"))
    } else if (tail.length > 0) {
      size -= tail.length
      savedAs = `torn-${basename(last.path, ".ndjson")}-${size}.txt`
      yield* fs.writeAtomic(join(dirname(folder), savedAs), tail)
      yield* file.truncate(size)
    }
    segments[segments.length - 1] = { path: last.path, size }
    // A killed daemon may have written records without syncing them, and they are about to be acted on.
    hasUnsyncedData = hasUnsyncedName = true
    yield* sync
    return savedAs
  }).pipe(Effect.ensuring(release))

  const log: EventLog = {
    segments: () => [...segments],
    bytes: () => segments.reduce((sum, { size }) => sum + size, 0),
    append,
    sync,
    release,
    mendTail,
  }
  return log
})
