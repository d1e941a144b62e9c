// A confined agent gets a home of its own. Of the real one it has its own session, and reads the user's settings.
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schedule from "effect/Schedule"
import type { SessionFile } from "../../domain/sessionFile.ts"
import type { Confinement } from "../../harness/Confinement.ts"
import { type FileError, FileSystem, ifExists } from "../../services/FileSystem.ts"
import { CannotConfine, type Mount, mount } from "./bubblewrap.ts"
import { realPathOf } from "./paths.ts"

export interface AgentHome {
  readonly confinement: Confinement
  readonly real: string
  /** The folder that stands at `real` inside the sandbox. */
  readonly standIn: string
}

const sessionFiles = ({ confinement }: AgentHome, { cwd, agentSessionId }: SessionFile) =>
  agentSessionId === undefined ? undefined : confinement.session(cwd, agentSessionId)

/** Copies plain files that are reached through no link. A link could lead this unconfined process anywhere. */
const copyPlain = (from: string, to: string): Effect.Effect<void, FileError, FileSystem> =>
  Effect.gen(function* () {
    const fs = yield* FileSystem
    if ((yield* realPathOf(from)) !== from) return
    const { type } = yield* fs.lstat(from)
    if (type === "file") yield* Effect.zipRight(fs.makeDirectory(dirname(to)), fs.writeAtomic(to, fs.readBlocks(from)))
    if (type !== "directory") return
    for (const name of yield* fs.list(from)) yield* copyPlain(join(from, name), join(to, name))
  })

/** Brings the session's files to the real home once the agent has ended, and deletes the rest. */
export const settleHome = Effect.fnUntraced(function* (home: AgentHome, file: SessionFile) {
  const fs = yield* FileSystem
  const standIn = yield* realPathOf(home.standIn)
  if (standIn === undefined) return
  const files = sessionFiles(home, file)
  if (files !== undefined) {
    // A transcript that existed was written in place.
    const isNew = (yield* ifExists(fs.lstat(join(home.real, files.transcript)))) === undefined
    const hasText = ((yield* ifExists(fs.lstat(join(standIn, files.transcript))))?.size ?? 0) > 0
    for (const path of [...(isNew && hasText ? [files.transcript] : []), ...files.folders]) {
      yield* copyPlain(join(standIn, path), join(home.real, path))
    }
  }
  yield* fs.remove(standIn)
})

/** Keeps the lent login in step with the real one, which the user's own agent renews. */
const lendLogin = Effect.fnUntraced(function* ({ confinement: { login }, real, standIn }: AgentHome) {
  const fs = yield* FileSystem
  let lent: string | undefined
  const renew = Effect.gen(function* () {
    const text = yield* ifExists(fs.readText(join(real, login.file)))
    if (text !== lent) yield* fs.writeAtomic(join(standIn, login.file), login.lend(text ?? "{}"))
    lent = text
  })
  yield* renew
  yield* Effect.forkScoped(Effect.interruptible(Effect.schedule(Effect.ignore(renew), Schedule.spaced("5 seconds"))))
})

/** The copy lies beside the stand-in, where the agent cannot reach it to write. */
const settingsMount = Effect.fnUntraced(function* ({ confinement: { settings }, real, standIn }: AgentHome) {
  const fs = yield* FileSystem
  const path = join(real, settings.file)
  const narrowed = yield* Either.mapLeft(
    settings.narrow((yield* ifExists(fs.readText(path))) ?? ""),
    (problem) => new CannotConfine({ message: `${path} cannot be read: ${problem}` }),
  )
  const copy = join(dirname(standIn), settings.file)
  yield* fs.writeAtomic(copy, narrowed)
  return mount("read", path, copy)
})

export const homeMounts = Effect.fnUntraced(function* (home: AgentHome, file: SessionFile) {
  const fs = yield* FileSystem
  yield* fs.makeDirectory(home.standIn)
  yield* lendLogin(home)
  const mounts: Array<Mount> = [mount("write", home.real, home.standIn), yield* settingsMount(home)]
  const share = Effect.fnUntraced(function* (access: "read" | "write", name: string) {
    const source = yield* realPathOf(join(home.real, name))
    if (source !== undefined) mounts.push(mount(access, join(home.real, name), source))
  })
  for (const name of home.confinement.shared) yield* share("read", name)

  const files = sessionFiles(home, file)
  if (files === undefined) return mounts
  yield* share("write", files.transcript)
  for (const name of files.folders) {
    const source = yield* realPathOf(join(home.real, name))
    if (source !== undefined) yield* copyPlain(source, join(home.standIn, name))
  }
  return mounts
})
