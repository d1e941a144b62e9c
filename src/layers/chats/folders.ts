// Chats appear, are replaced and disappear by renames inside sessions/, so a crash leaves each whole or absent.
import { randomUUID } from "node:crypto"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"
import { makeLock } from "../keyedLock.ts"

const scratchPrefix = ".scratch-"
const replacedPrefix = ".replaced-"

interface ChatFolders {
  /** The ids found at the start. */
  readonly ids: ReadonlyArray<string>
  readonly pathOf: (id: string) => string
  readonly stage: Effect.Effect<string, FileError, Scope.Scope>
  readonly install: (staged: string, id: string, isReplacing: boolean) => Effect.Effect<void, FileError>
  readonly remove: (id: string) => Effect.Effect<void, FileError>
  /** A change to this chat failed and is not yet undone on disk, so a restart could still bring it about. */
  readonly isInDoubt: (id: string) => boolean
  readonly settle: (id: string) => Effect.Effect<void, FileError>
}

type Rename = readonly [from: string, to: string]

export const openFolders = Effect.fnUntraced(function* (fs: FileSystem["Type"], root: string) {
  const pathOf = (name: string): string => join(root, name)
  const scratch = (): string => pathOf(scratchPrefix + randomUUID())
  const discard = (path: string): Effect.Effect<void> => Effect.ignoreLogged(fs.remove(path))
  const withLock = makeLock()
  /** The renames that undo each failed change, last first. */
  const doubts = new Map<string, Array<Rename>>()

  const undo = Effect.fnUntraced(function* (id: string) {
    const renames = doubts.get(id)
    if (renames === undefined) return
    for (let next = renames.at(-1); next !== undefined; next = renames.at(-1)) {
      yield* fs.rename(...next)
      renames.pop()
    }
    yield* fs.syncDirectory(root)
    doubts.delete(id)
  })

  /** All of the renames, durably and in order, or none. */
  const change = (id: string, renames: ReadonlyArray<Rename>): Effect.Effect<void, FileError> =>
    Effect.gen(function* () {
      yield* undo(id)
      const back: Array<Rename> = []
      const forward = Effect.forEach(renames, ([from, to]) =>
        fs.rename(from, to).pipe(
          Effect.map(() => back.push([to, from])),
          Effect.zipRight(fs.syncDirectory(root)),
        ),
      )
      yield* Effect.onError(forward, () => Effect.suspend(() => doubts.set(id, back) && Effect.ignoreLogged(undo(id))))
    }).pipe(Effect.uninterruptible, withLock)

  yield* fs.makeDirectory(root)
  const names = yield* fs.list(root)
  const ids = new Set(names.filter((name) => !name.startsWith(".")))
  // A killed daemon may have renamed without syncing, and what it left aside is about to go.
  yield* fs.syncDirectory(root)
  for (const name of names.filter((each) => each.startsWith("."))) {
    const replaced = name.startsWith(replacedPrefix) ? name.slice(replacedPrefix.length) : undefined
    if (replaced !== undefined && !ids.has(replaced)) {
      yield* change(replaced, [[pathOf(name), pathOf(replaced)]])
      ids.add(replaced)
    } else if (replaced !== undefined || name.startsWith(scratchPrefix)) yield* discard(pathOf(name))
  }

  const folders: ChatFolders = {
    ids: [...ids],
    pathOf,
    // While a change is in doubt, a restart may take the staged folder for the chat, so it must stay whole.
    stage: Effect.acquireRelease(Effect.sync(scratch), (path) => (doubts.size > 0 ? Effect.void : discard(path))).pipe(
      Effect.tap((path) => fs.makeDirectory(join(path, "events"))),
    ),
    install: Effect.fnUntraced(function* (staged, id, isReplacing) {
      if (!isReplacing) return yield* change(id, [[staged, pathOf(id)]])
      const aside = pathOf(replacedPrefix + id)
      yield* Effect.zipRight(withLock(undo(id)), fs.remove(aside))
      yield* change(id, [
        [pathOf(id), aside],
        [staged, pathOf(id)],
      ])
      yield* discard(aside)
    }),
    remove: Effect.fnUntraced(function* (id) {
      const doomed = scratch()
      yield* Effect.zipRight(withLock(undo(id)), fs.remove(pathOf(replacedPrefix + id)))
      yield* change(id, [[pathOf(id), doomed]])
      yield* discard(doomed)
    }),
    isInDoubt: (id) => doubts.has(id),
    settle: (id) => withLock(Effect.uninterruptible(undo(id))),
  }
  return folders
})
