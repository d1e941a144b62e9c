import { dirname } from "node:path"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { AuditEntry } from "../../../domain/consent.ts"
import { type StorageFailed, storageFailed } from "../../../domain/errors.ts"
import { decodeJson } from "../../../domain/decode.ts"
import { type Line, Oversized } from "../../../domain/lines.ts"
import type { AuditPage } from "../../../services/Consent.ts"
import { type FileSystem, ifExists } from "../../../services/FileSystem.ts"
import { makeLock } from "../../keyedLock.ts"

/** A log is this file and the one before it. */
export const auditFileBytes = 512 * 1024
const maxLineBytes = 4096
const maxUnwritten = 2000

const Stored = Schema.Struct({ v: Schema.Literal(1), ...AuditEntry.fields })

export interface AuditLog {
  /** On disk when it returns. An entry whose write failed is not written later. */
  readonly record: (entry: AuditEntry) => Effect.Effect<void, StorageFailed>
  /** On disk soon. No tool call waits for the disk. */
  readonly note: (entry: AuditEntry) => void
  /** The newest entries, oldest first. */
  readonly read: (limit: number) => Effect.Effect<AuditPage, StorageFailed>
  /** The newest stored entry whose line matches. Only that line is decoded, which keeps the daemon's start quick. */
  readonly newest: (pattern: RegExp) => Effect.Effect<AuditEntry | undefined>
}

function entriesOf(lines: ReadonlyArray<Line>): ReadonlyArray<AuditEntry> {
  return lines.flatMap((line) => {
    const decoded = line instanceof Oversized ? Either.left("") : decodeJson(Stored, line.toString())
    return Either.match(decoded, { onLeft: () => [], onRight: ({ v: _version, ...entry }) => [entry] })
  })
}

export const openAuditLog = (fs: FileSystem["Type"], path: string): Effect.Effect<AuditLog, never, Scope.Scope> =>
  Effect.gen(function* () {
    const older = `${path}.1`
    const lock = makeLock()
    const noted = Effect.unsafeMakeLatch(false)
    const unwritten: Array<AuditEntry> = []

    const append = Effect.fnUntraced(function* (entries: ReadonlyArray<AuditEntry>) {
      const text = entries.map((entry) => `${JSON.stringify({ v: 1, ...entry })}\n`).join("")
      yield* fs.makeDirectory(dirname(path))
      const found = yield* ifExists(fs.lstat(path))
      const rolls = found !== undefined && (found.type !== "file" || found.size >= auditFileBytes)
      if (rolls) yield* fs.rename(path, older)
      const size = rolls ? 0 : (found?.size ?? 0)
      const file = yield* fs.open(path, "write")
      // The last line may be torn on disk even if it reads whole, as after a failed sync.
      yield* file.write(size, Buffer.from(size > 0 ? `\n${text}` : text))
      yield* file.sync
      yield* fs.syncDirectory(dirname(path))
    }, Effect.scoped)

    const flush = (...more: ReadonlyArray<AuditEntry>): Effect.Effect<void, StorageFailed> =>
      Effect.suspend(() => {
        const count = unwritten.length
        if (count + more.length === 0) return Effect.void
        return Effect.map(append([...unwritten, ...more]), () => void unwritten.splice(0, count))
      }).pipe(Effect.mapError(storageFailed), Effect.uninterruptible, lock)

    yield* Effect.addFinalizer(() => Effect.ignoreLogged(flush()))
    yield* noted.await.pipe(
      Effect.zipRight(noted.close),
      Effect.zipRight(Effect.catchAll(flush(), ({ message }) => Effect.logWarning(`consent log: ${message}`))),
      // The first entry is written at once; a burst shares one write.
      Effect.zipRight(Effect.sleep("100 millis")),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped,
    )

    const linesOf = (file: string) =>
      Effect.map(ifExists(Stream.runCollect(fs.readLines(file, maxLineBytes))), (blocks) =>
        blocks === undefined ? [] : Chunk.toReadonlyArray(blocks).flat(),
      )
    const allLines = Effect.zipWith(linesOf(older), linesOf(path), (first, second) => [...first, ...second])

    return {
      record: flush,
      note(entry) {
        if (unwritten.length < maxUnwritten) unwritten.push(entry)
        noted.unsafeOpen()
      },
      read: (limit) =>
        Effect.map(allLines, (all) => {
          const lines = all.slice(-limit)
          const stored = entriesOf(lines)
          return { entries: [...stored, ...unwritten].slice(-limit), unreadableLines: lines.length - stored.length }
        }).pipe(Effect.mapError(storageFailed), lock),
      newest: (pattern) =>
        Effect.map(
          Effect.orElseSucceed(allLines, () => []),
          (lines) => {
            const found = lines.findLast((line) => !(line instanceof Oversized) && pattern.test(line.toString()))
            return found && entriesOf([found])[0]
          },
        ),
    }
  })
