import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import { StorageFailed, storageFailed } from "../domain/errors.ts"
import { newerFormat } from "../domain/formats.ts"
import { parseJson } from "../domain/json.ts"
import { decode } from "../domain/decode.ts"
import { limits } from "../domain/limits.ts"
import { type FileSystem, ifExists } from "../services/FileSystem.ts"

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
    const message = newerFormat(path, Either.getOrUndefined(json), format)
    if (message !== undefined) return yield* new StorageFailed({ reason: "storage.newer_format", message })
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
