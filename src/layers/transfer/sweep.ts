import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Chats } from "../../services/Chats.ts"
import { type FileError, FileSystem, ifExists } from "../../services/FileSystem.ts"
import { prefixes, staging } from "./staging.ts"

const idleMs = 24 * 60 * 60 * 1000
const kept = [prefixes.departure, prefixes.landed, prefixes.restore]

/** Removes what moves have left untouched for a day, unless a chat still depends on it. */
export const sweep = Effect.gen(function* () {
  const fs = yield* FileSystem
  const chats = yield* Chats
  const { root } = yield* staging
  const names = ((yield* ifExists(fs.list(root))) ?? []).filter((name) => !kept.some((kind) => name.startsWith(kind)))
  if (names.length === 0) return

  const lastChange: (path: string) => Effect.Effect<number, FileError> = Effect.fnUntraced(function* (path) {
    const { type, modifiedAt } = yield* fs.lstat(path)
    const inner = type === "directory" ? yield* fs.list(path) : []
    return Math.max(modifiedAt, ...(yield* Effect.forEach(inner, (name) => lastChange(join(path, name)))))
  })

  const moving = new Set((yield* chats.all).map((chat) => chat.state().moving?.transferId))
  // A chat that cannot be read may be in a move.
  const sparesBundles = chats.count() > (yield* chats.all).length
  for (const name of names) {
    const isBundle = !name.startsWith(prefixes.receive) && !name.startsWith(prefixes.forgotten)
    if (moving.has(name) || (isBundle && sparesBundles)) continue
    const changedAt = yield* ifExists(lastChange(join(root, name)))
    if (changedAt !== undefined && (yield* Clock.currentTimeMillis) - changedAt > idleMs)
      yield* fs.remove(join(root, name))
  }
})
