// Appending to a chat's log. The caller lets one call run at a time.
import { basename, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { type FileError, type FileSystem, ifExists, type OpenFile } from "../../services/FileSystem.ts"
import { salvageTail } from "./salvage.ts"
import type { Segment } from "./segments.ts"

interface EventLog {
  readonly segments: () => ReadonlyArray<Segment>
  readonly bytes: () => number
  /** All or nothing. */
  readonly append: (lines: ReadonlyArray<string>, durably: boolean) => Effect.Effect<void, FileError>
  readonly sync: Effect.Effect<void, FileError>
  /** Gives the file descriptor back. The next append opens it again. */
  readonly release: Effect.Effect<void>
  /** Makes the log end in a whole record, on disk. Only its first `syncedBytes` are known to be there already. */
  readonly mendTail: (syncedBytes: number) => Effect.Effect<void, FileError>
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
  /** How much of the last segment is known to be on disk. */
  let syncedSize = segments.at(-1)?.size ?? 0
  /** After a failed sync the kernel takes those bytes for written, and the next sync would pass without them. */
  let mustRewrite = false

  const release = Effect.suspend(() => {
    const scope = writer?.scope
    writer = undefined
    return scope === undefined ? Effect.void : Scope.close(scope, Exit.void)
  })

  const syncFile = (file: OpenFile): Effect.Effect<void, FileError> =>
    Effect.tapError(file.sync, () => Effect.sync(() => (mustRewrite = true)))

  const openWriter = Effect.fnUntraced(function* ({ path, size }: Segment) {
    if (writer === undefined) {
      const scope = yield* Scope.make()
      writer = { scope, file: yield* Scope.extend(fs.open(path, "write"), scope) }
    }
    const { file } = writer
    if (hasStrayBytes) yield* file.truncate(size)
    if (mustRewrite) yield* file.write(syncedSize, yield* file.read(syncedSize, size - syncedSize))
    if (hasStrayBytes || mustRewrite) yield* syncFile(file)
    hasStrayBytes = mustRewrite = false
    return file
  })

  const sync = Effect.gen(function* () {
    const last = segments.at(-1)
    if (last !== undefined && (hasUnsyncedData || hasStrayBytes)) yield* syncFile(yield* openWriter(last))
    syncedSize = last?.size ?? 0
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
    syncedSize = 0
    hasUnsyncedName = true
    return segment
  })

  const append: EventLog["append"] = Effect.fnUntraced(function* (lines, durably) {
    const last = segments.at(-1)
    const segment = last !== undefined && last.size < segmentBytes ? last : yield* roll
    const file = yield* openWriter(segment)
    const text = Buffer.from(`${lines.join("\n")}\n`)
    hasUnsyncedData = true
    yield* Effect.onError(Effect.zipRight(file.write(segment.size, text), durably ? sync : Effect.void), () => {
      hasStrayBytes = true
      return Effect.ignore(openWriter(segment))
    })
    segments[segments.length - 1] = { path: segment.path, size: segment.size + text.length }
  })

  const bytes = (): number => segments.reduce((sum, { size }) => sum + size, 0)

  const mendTail: EventLog["mendTail"] = Effect.fnUntraced(function* (syncedBytes) {
    const last = segments.at(-1)
    if (last === undefined) return
    const size = yield* salvageTail(fs, last)
    segments[segments.length - 1] = { path: last.path, size }
    // The last daemon may have died before a sync, or after a failed one, and its records are about to be acted on.
    syncedSize = Math.max(0, size - Math.max(0, bytes() - syncedBytes))
    mustRewrite = syncedSize < size
    hasUnsyncedData = hasUnsyncedName = true
    yield* sync
  }, Effect.ensuring(release))

  const log: EventLog = {
    segments: () => [...segments],
    bytes,
    append,
    sync,
    release,
    mendTail,
  }
  return log
})
