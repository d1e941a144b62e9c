// Chats appear, are replaced and disappear by renames inside sessions/, so a crash leaves each whole or absent.
import { randomUUID } from "node:crypto"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"

const scratchPrefix = ".scratch-"
const replacedPrefix = ".replaced-"

export interface ChatFolders {
  /** The ids found at the start. */
  readonly ids: ReadonlyArray<string>
  readonly pathOf: (id: string) => string
  readonly stage: Effect.Effect<string, FileError, Scope.Scope>
  readonly install: (staged: string, id: string, isReplacing: boolean) => Effect.Effect<void, FileError>
  readonly remove: (id: string) => Effect.Effect<void, FileError>
}

export const openFolders = Effect.fnUntraced(function* (fs: FileSystem["Type"], root: string) {
  const pathOf = (name: string): string => join(root, name)
  const scratch = (): string => pathOf(scratchPrefix + randomUUID())
  const discard = (path: string): Effect.Effect<void> => Effect.ignoreLogged(fs.remove(path))
  const renameDurably = (from: string, to: string): Effect.Effect<void, FileError> =>
    Effect.zipRight(
      fs.rename(from, to),
      Effect.onError(fs.syncDirectory(root), () => Effect.ignoreLogged(fs.rename(to, from))),
    )

  yield* fs.makeDirectory(root)
  const names = yield* fs.list(root)
  const ids = new Set(names.filter((name) => !name.startsWith(".")))
  for (const name of names.filter((each) => each.startsWith("."))) {
    const replaced = name.startsWith(replacedPrefix) ? name.slice(replacedPrefix.length) : undefined
    if (replaced !== undefined && !ids.has(replaced)) {
      yield* fs.rename(pathOf(name), pathOf(replaced))
      ids.add(replaced)
    } else if (replaced !== undefined || name.startsWith(scratchPrefix)) yield* discard(pathOf(name))
  }
  // A killed daemon may have renamed without syncing.
  yield* fs.syncDirectory(root)

  const folders: ChatFolders = {
    ids: [...ids],
    pathOf,
    stage: Effect.tap(Effect.acquireRelease(Effect.sync(scratch), discard), (path) =>
      fs.makeDirectory(join(path, "events")),
    ),
    install: Effect.fnUntraced(function* (staged, id, isReplacing) {
      if (!isReplacing) return yield* renameDurably(staged, pathOf(id))
      const aside = pathOf(replacedPrefix + id)
      yield* fs.remove(aside)
      yield* renameDurably(pathOf(id), aside)
      yield* Effect.onError(renameDurably(staged, pathOf(id)), () => Effect.ignoreLogged(fs.rename(aside, pathOf(id))))
      yield* discard(aside)
    }),
    remove: Effect.fnUntraced(function* (id) {
      const doomed = scratch()
      yield* fs.remove(pathOf(replacedPrefix + id))
      yield* renameDurably(pathOf(id), doomed)
      yield* discard(doomed)
    }),
  }
  return folders
})
