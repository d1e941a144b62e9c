import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { Config, type ProfileConfig } from "../domain/config.ts"
import { ConfigInvalid } from "../domain/errors.ts"
import { decodeJson } from "../domain/decode.ts"
import { makeTable, type ProfileTable } from "../harness/profiles.ts"
import { harnesses } from "../harness/registry.ts"
import { FileSystem, ifExists } from "../services/FileSystem.ts"
import { Home } from "../services/Home.ts"
import { Processes } from "../services/Processes.ts"
import { Profile } from "../services/Profile.ts"

export const readConfig = (
  fs: FileSystem["Type"],
  { directory }: Home["Type"],
): Effect.Effect<Config, ConfigInvalid> => {
  const path = join(directory, "config.json")
  return ifExists(fs.readText(path)).pipe(
    Effect.mapError(({ message }) => message),
    Effect.flatMap((text) => (text === undefined || text.trim() === "" ? Either.right({}) : decodeJson(Config, text))),
    Effect.mapError((problem) => new ConfigInvalid({ message: `${path}: ${problem}` })),
  )
}

/** A profile for each known agent on PATH. */
export const findInstalled = (
  processes: Processes["Type"],
  { env }: Home["Type"],
): Effect.Effect<Record<string, ProfileConfig>> =>
  Effect.filter(harnesses, ({ argv }) => Effect.map(processes.which(argv[0], env), (path) => path !== undefined), {
    concurrency: "unbounded",
  }).pipe(Effect.map((present) => Object.fromEntries(present.map(({ family, argv }) => [family, { argv, family }]))))

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const processes = yield* Processes
  let installed: Record<string, ProfileConfig> = {}
  // Until config.json has been read once, its default policy is unknown.
  let lastGood: ProfileTable = makeTable({}, installed)

  const discover = Effect.map(findInstalled(processes, home), (found) => (installed = found))
  const configured = Effect.map(readConfig(fs, home), (config) => (lastGood = makeTable(config, installed)))
  const current = Effect.zipRight(discover, configured)

  yield* Effect.catchAll(current, ({ message }) => Effect.logWarning(message))
  return Profile.of({ current, configured, lastGood: () => lastGood })
})

export const layer: Layer.Layer<Profile, never, FileSystem | Home | Processes> = Layer.effect(Profile, make)
