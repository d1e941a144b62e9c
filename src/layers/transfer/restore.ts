// Puts an agent's files in place together with the chat, or not at all.
import { dirname } from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { storageFailed } from "../../domain/errors.ts"
import { refusal } from "../../domain/transfer.ts"
import { Chats } from "../../services/Chats.ts"
import { type FileError, FileSystem, ifExists } from "../../services/FileSystem.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { linkOrCopy } from "./files.ts"
import { staging as openStaging } from "./staging.ts"

const format = "acpmux.restore.v1"

/** Written before the first change. The scope and the start after a crash both finish or undo a restore from it. */
const Journal = Schema.Struct({
  schema: Schema.Literal(format),
  transferId: Schema.String,
  /** Makes the names of this restore's part files and backups its own. */
  mark: Schema.String,
  targets: Schema.Array(Schema.String),
  /** The moved-away copy's stores. One that has `changed` holds turns that the chat lacks, so its backup stays. */
  earlier: Schema.Array(Schema.Struct({ path: Schema.String, changed: Schema.Boolean })),
})
type Journal = typeof Journal.Type

interface Restoration extends Pick<Journal, "transferId" | "mark" | "earlier"> {
  readonly sessionId: string
  /** Each `source` is on disk already. */
  readonly files: ReadonlyArray<{ readonly target: string; readonly source: string }>
}

const partOf = (target: string, mark: string): string => `${target}.${mark}.part`
export const backupOf = (path: string, mark: string): string => `${path}.${mark}.earlier`

export const restorer = Effect.gen(function* () {
  const fs = yield* FileSystem
  const chats = yield* Chats
  const staging = yield* openStaging
  const journalOf = (sessionId: string): string => staging.pathOf("restore", sessionId)
  const sizeOf = (path: string) => Effect.map(ifExists(fs.lstat(path)), (info) => info?.size)

  const syncFolders = ({ targets, earlier }: Journal): Effect.Effect<void, FileError> =>
    Effect.forEach(
      new Set([...targets, ...earlier.map(({ path }) => path)].map(dirname)),
      (folder) => ifExists(fs.syncDirectory(folder)),
      { discard: true },
    )

  const undo = Effect.fnUntraced(function* (journal: Journal) {
    const { targets, earlier, mark } = journal
    for (const target of targets.filter((path) => !earlier.some((old) => old.path === path))) {
      // The part file stays until the end, so a target that is ours is its twin.
      const size = yield* sizeOf(partOf(target, mark))
      if (size !== undefined && size === (yield* sizeOf(target))) yield* fs.remove(target)
    }
    for (const { path } of earlier) yield* ifExists(fs.rename(backupOf(path, mark), path))
    // A folder that cannot be synced must still lose its part files. The journal stays until a sync works.
    yield* Effect.ignoreLogged(syncFolders(journal))
  })

  /** Keeps a restore whose chat landed, and undoes any other. While that is unknown, nothing is touched. */
  const settle = Effect.fnUntraced(
    function* (sessionId: string) {
      const journal = yield* readStored(fs, journalOf(sessionId), format, Journal)
      if (journal === undefined) return
      const { transferId, targets, earlier, mark } = journal
      const landed = yield* staging.hasLanded(sessionId, yield* chats.get(sessionId), transferId)
      yield* landed ? staging.markLanded(sessionId, transferId) : undo(journal)
      for (const target of targets) yield* ifExists(fs.remove(partOf(target, mark)))
      for (const { path, changed } of earlier) if (!(landed && changed)) yield* fs.remove(backupOf(path, mark))
      yield* syncFolders(journal)
      yield* fs.remove(journalOf(sessionId))
      yield* fs.syncDirectory(staging.root)
    },
    Effect.catchTag("FileError", storageFailed),
    Effect.uninterruptible,
  )

  /** A link never overwrites. If a file has appeared there, it must not be taken for the part's twin. */
  const linkNew = (part: string, target: string): Effect.Effect<void, FileError> =>
    fs.link(part, target).pipe(
      Effect.tapError(({ code }) => (code === "EEXIST" ? Effect.ignoreLogged(fs.remove(part)) : Effect.void)),
      Effect.uninterruptible,
    )

  /** Unless the chat has landed when the scope closes, everything is as it was. */
  const restore = Effect.fnUntraced(
    function* ({ sessionId, files, transferId, mark, earlier }: Restoration) {
      const journal: Journal = { schema: format, transferId, mark, earlier, targets: files.map(({ target }) => target) }
      // A second try, since a fault that has just failed the restore often passes.
      yield* Effect.addFinalizer(() => Effect.ignoreLogged(Effect.retry(settle(sessionId), { times: 1 })))
      yield* writeStored(fs, journalOf(sessionId), journal)
      for (const { target, source } of files) {
        yield* fs.makeDirectory(dirname(target))
        yield* linkOrCopy(fs, source, partOf(target, mark))
      }
      for (const { path } of earlier) yield* fs.link(path, backupOf(path, mark))
      yield* syncFolders(journal)

      for (const target of journal.targets) {
        const part = partOf(target, mark)
        if (earlier.some(({ path }) => path === target)) yield* fs.rename(part, target)
        else yield* linkNew(part, target)
      }
      for (const { path } of earlier) if (!journal.targets.includes(path)) yield* fs.remove(path)
      yield* syncFolders(journal)
    },
    Effect.catchTag("FileError", ({ message }) =>
      refusal("transfer.native", `the agent's store cannot be restored: ${message}`),
    ),
  )

  return { restore, settle }
})
