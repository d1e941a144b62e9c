// The name of each chat, saved so that finding one does not wait for all the others to load.
// The file may lack a chat, or be absent altogether. It is removed before a name changes, so it is never wrong.
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { AmbiguousSession, InvalidParams, type StorageFailed, storageFailed } from "../../domain/errors.ts"
import { isValidName } from "../../domain/sessionFile.ts"
import { type FileSystem, ifExists } from "../../services/FileSystem.ts"
import { readStored, writeStored } from "../storedJson.ts"

const format = "acpmux.names.v1"
const NamesFile = Schema.Struct({
  schema: Schema.Literal(format),
  ids: Schema.Array(Schema.String),
  names: Schema.Array(Schema.String),
})

/** By id. A name is undefined until its chat has been read. */
type Names = Map<string, string | undefined>

export const openNames = Effect.fnUntraced(function* (fs: FileSystem["Type"], folder: string, ids: Iterable<string>) {
  const path = join(folder, "names.json")
  const stored = yield* Effect.orElseSucceed(readStored(fs, path, format, NamesFile), () => undefined)
  let saved = new Map(stored?.ids.map((id, index) => [id, stored.names[index]]))
  const names: Names = new Map([...ids].map((id) => [id, saved.get(id)]))

  return {
    names,
    save: Effect.gen(function* () {
      const known = new Map([...names].filter(([, name]) => name !== undefined))
      if (known.size === saved.size && [...known].every(([id, name]) => saved.get(id) === name)) return
      const file = { schema: format, ids: [...known.keys()], names: [...known.values()] }
      // A home that was deleted stays deleted.
      yield* Effect.zipRight(fs.stat(dirname(folder)), fs.makeDirectory(folder))
      yield* writeStored(fs, path, file)
      saved = known
    }).pipe(Effect.ignoreLogged, Effect.uninterruptible),
    invalidate: Effect.suspend((): Effect.Effect<unknown, StorageFailed> => {
      saved = new Map()
      return Effect.mapError(ifExists(Effect.zipRight(fs.remove(path), fs.syncDirectory(folder))), storageFailed)
    }),
  }
})

/** The id of the chat with this name, or else of the only one whose id or name starts with it. */
export function matchName(names: Names, key: string): Either.Either<string | undefined, AmbiguousSession> {
  const near = [...names].filter(([id, name]) => id.startsWith(key) || name?.startsWith(key))
  const exact = near.filter(([, name]) => name === key)
  const matches = exact.length > 0 ? exact : near
  if (matches.length <= 1) return Either.right(matches[0]?.[0])
  const some = matches.slice(0, 5).map(([id, name]) => (exact.length > 0 ? id : (name ?? id)))
  const message = `"${key}" matches ${matches.length} chats, such as ${some.join(", ")}. Type more of it.`
  return Either.left(new AmbiguousSession({ message }))
}

/** A name that is taken is refused if `exact`, and otherwise numbered. */
export function freeName(
  names: Names,
  id: string,
  wanted: string,
  exact: boolean,
): Either.Either<string, InvalidParams> {
  const refuse = (message: string): Either.Either<string, InvalidParams> => Either.left(new InvalidParams({ message }))
  if (!isValidName(wanted)) return refuse("a name is 1 to 80 letters, digits, _ . or -, and starts with none of . -")
  const taken = new Set([...names].filter(([other]) => other !== id).flat())
  if (!taken.has(wanted)) return Either.right(wanted)
  if (exact) return refuse(`a chat named ${wanted} exists. Choose another name, or prompt it: acpmux send ${wanted}`)
  for (let number = 2; ; number++) {
    const name = `${wanted.slice(0, 72)}-${number}`
    if (!taken.has(name)) return Either.right(name)
  }
}
