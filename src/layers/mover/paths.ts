import { basename, dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import { type StorageFailed, storageFailed } from "../../domain/errors.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"

/** Resolves the links in as much of an absolute path as exists. */
export const canonical = (path: string): Effect.Effect<string, StorageFailed, FileSystem> =>
  Effect.gen(function* () {
    const real = yield* Effect.mapError(ifExists((yield* FileSystem).realPath(path)), storageFailed)
    return real ?? join(yield* canonical(dirname(path)), basename(path))
  })
