import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import { StorageFailed, storageFailed } from "../domain/errors.ts"
import { decode, digText, parseJson } from "../domain/json.ts"
import { limits } from "../domain/limits.ts"
import { type FileSystem, ifExists } from "../services/FileSystem.ts"

const versioned = /^(.+)\.v(\d+)$/

function isNewer(found: string | undefined, supported: string): boolean {
  const [, name, version] = versioned.exec(found ?? "") ?? []
  const [, ourName, ourVersion] = versioned.exec(supported) ?? []
  return name === ourName && Number(version) > Number(ourVersion)
}

/** Reads one of our own files, whose `schema` field is `format`. Undefined if it does not exist. */
export const readStored = <A, I>(
  fs: FileSystem["Type"],
  path: string,
  format: string,
  schema: Schema.Schema<A, I>,
): Effect.Effect<A | undefined, StorageFailed> =>
  Effect.gen(function* () {
    const text = yield* Effect.mapError(ifExists(fs.readText(path)), storageFailed)
    if (text === undefined) return undefined
    const json = parseJson(text, 2 * limits.jsonDepth)
    const found = digText(Either.getOrUndefined(json), "schema")
    if (isNewer(found, format)) {
      const message = `${path} has the format ${found}, and this acpmux reads ${format}. Upgrade acpmux.`
      return yield* new StorageFailed({ reason: "storage.newer_format", message })
    }
    return yield* Either.mapLeft(
      Either.flatMap(json, (value) => decode(schema, value)),
      (problem) => new StorageFailed({ reason: "storage.damaged", message: `${path} is damaged: ${problem}` }),
    )
  })

export const writeStored = (
  fs: FileSystem["Type"],
  path: string,
  value: { readonly schema: string },
): Effect.Effect<void, StorageFailed> =>
  Effect.mapError(fs.writeAtomic(path, `${JSON.stringify(value)}\n`), storageFailed)
