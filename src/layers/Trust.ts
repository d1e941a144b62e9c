import { isAbsolute, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { requirePerson } from "../domain/actor.ts"
import { InvalidParams, RemoteRefused, TrustRequired } from "../domain/errors.ts"
import { own } from "../domain/json.ts"
import { upFrom } from "../domain/paths.ts"
import { shellQuote } from "../domain/text.ts"
import type { TrustLevel } from "../domain/trust.ts"
import type { Harness } from "../harness/Harness.ts"
import { harnesses, harnessOf } from "../harness/registry.ts"
import { FileSystem } from "../services/FileSystem.ts"
import { Home } from "../services/Home.ts"
import { Trust } from "../services/Trust.ts"
import { makeLock } from "./keyedLock.ts"
import { readStored, writeStored } from "./storedJson.ts"

type Service = Trust["Type"]

const format = "acpmux.trust.v1"
const TrustFile = Schema.Struct({
  schema: Schema.Literal(format),
  folders: Schema.Record({ key: Schema.String, value: Schema.Literal("trusted", "untrusted") }),
})
type Answers = (typeof TrustFile.Type)["folders"]

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const path = join(home.directory, "trust.json")
  const withLock = makeLock()
  const answers = Effect.map(readStored(fs, path, format, TrustFile), (file) => file?.folders ?? {})

  const canonical = (cwd: string): Effect.Effect<string, InvalidParams> =>
    isAbsolute(cwd)
      ? Effect.mapError(fs.realPath(cwd), () => new InvalidParams({ message: `there is no folder ${cwd}` }))
      : Effect.fail(new InvalidParams({ message: "cwd must be an absolute path" }))

  const agentsOwnLevel = (harness: Harness | undefined, folder: string): Effect.Effect<TrustLevel> =>
    Effect.gen(function* () {
      const record = yield* Effect.fromNullable(harness?.trustRecord)
      const text = yield* fs.readText(record.path(home.userHome, home.env))
      const known = yield* Effect.try(() => record.parse(text))
      const nearest = yield* Effect.fromNullable(upFrom(folder).find((each) => known.has(each)))
      return known.get(nearest) ? "trusted" : "untrusted"
    }).pipe(Effect.orElseSucceed((): TrustLevel => "unknown"))

  /** An agent's record reaches into subfolders and loads the config above them, so it would undo a revoke up there. */
  const heeded = (theirs: TrustLevel, ours: Answers, folder: string): TrustLevel => {
    const [nearest] = upFrom(folder).flatMap((each) => own(ours, each) ?? [])
    return theirs === "trusted" && nearest === "untrusted" ? "unknown" : theirs
  }

  const levelFor: Service["levelFor"] = (cwd, family) =>
    Effect.gen(function* () {
      const folder = yield* canonical(cwd)
      const all = yield* answers
      return own(all, folder) ?? heeded(yield* agentsOwnLevel(harnessOf(family), folder), all, folder)
    }).pipe(Effect.orElseSucceed((): TrustLevel => "unknown"))

  const status: Service["status"] = Effect.fnUntraced(function* (cwd) {
    const folder = yield* canonical(cwd)
    const all = yield* answers
    const ours = own(all, folder)
    const levels: Record<string, TrustLevel> = {}
    const unanswered: Array<string> = []
    for (const harness of harnesses) {
      const theirs = yield* agentsOwnLevel(harness, folder)
      if (harness.trustRecord !== undefined) levels[harness.family] = theirs
      // In the user's home these files are the agent's own settings, not a project's.
      if (ours !== undefined || heeded(theirs, all, folder) !== "unknown" || folder === home.userHome) continue
      const present = Effect.filter(harness.projectConfig, (name) => Effect.isSuccess(fs.lstat(join(folder, name))))
      unanswered.push(...(yield* present))
    }
    const theirs = (["untrusted", "trusted"] as const).find((level) => Object.values(levels).includes(level))
    return {
      cwd: folder,
      level: ours ?? heeded(theirs ?? "unknown", all, folder),
      harnesses: levels,
      decided: ours !== undefined,
      unanswered,
    }
  })

  return Trust.of({
    status,
    levelFor,
    damage: Effect.match(answers, { onFailure: ({ message }) => [{ path, problem: message }], onSuccess: () => [] }),
    require: Effect.fnUntraced(function* (cwd, family) {
      const level = yield* levelFor(cwd, family)
      if (level === "trusted") return
      return yield* new TrustRequired({
        reason: level === "untrusted" ? "trust.untrusted" : "trust.pending",
        message: `${cwd} is not trusted. On its machine, run: acpmux trust ${shellQuote(cwd)}`,
        cwd,
      })
    }),
    set: Effect.fnUntraced(function* (cwd, level, actor) {
      if (actor.control === "web") {
        return yield* new RemoteRefused({ reason: "remote.local_only", message: "a web client cannot set trust" })
      }
      // Forgetting an answer lets the agent's own record decide, which may trust the folder.
      if (level !== "untrusted") yield* requirePerson(actor, "trust a folder")
      const folder = yield* canonical(cwd)
      const { [folder]: _old, ...others } = yield* answers
      const next = { schema: format, folders: level === "unknown" ? others : { ...others, [folder]: level } }
      yield* writeStored(fs, path, next)
      return yield* status(folder)
    }, withLock),
  })
})

export const layer: Layer.Layer<Trust, never, FileSystem | Home> = Layer.effect(Trust, make)
