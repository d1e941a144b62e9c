// One daemon to a home, and none on a home that a newer acpmux wrote.
import { join } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { storageFailed } from "../../domain/errors.ts"
import { homeFormat } from "../../domain/formats.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home, lockPath } from "../../services/Home.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { tryFileLock } from "../system/fileLock.ts"

class HomeLocked extends Data.TaggedError("HomeLocked")<{ readonly message: string }> {
  readonly reason = "home.locked"
}

const format = homeFormat.schema

export const claimHome = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const path = join(home.directory, homeFormat.file)
  const found = yield* readStored(fs, path, format, Schema.Struct({ schema: Schema.Literal(format) }))
  yield* Effect.mapError(fs.makeDirectory(home.directory), storageFailed)
  if (!(yield* tryFileLock(lockPath(home)))) {
    return yield* new HomeLocked({
      message: `a daemon already runs in ${home.directory}. See it: acpmux daemon status`,
    })
  }
  if (found === undefined) yield* writeStored(fs, path, { schema: format })
})
