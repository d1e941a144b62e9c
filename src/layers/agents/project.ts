// A folder whose agent config must not load: what is still taken from it, and when that cannot be arranged.
import { join, relative } from "node:path"
import * as Effect from "effect/Effect"
import { AgentFailed } from "../../domain/errors.ts"
import { contains, upFrom } from "../../domain/paths.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { shellQuote } from "../../domain/text.ts"
import type { Harness } from "../../harness/Harness.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"

const maxInstructionBytes = 64 * 1024
const maxSettingsBytes = 1024 * 1024

const exists = (path: string): Effect.Effect<boolean, never, FileSystem> =>
  Effect.flatMap(FileSystem, (fs) => Effect.isSuccess(fs.lstat(path)))

/** From the top of the folder's repository down to the folder. Agents look in all of these. */
const projectFolders = Effect.fnUntraced(function* (cwd: string) {
  const { userHome } = yield* Home
  const above = upFrom(cwd).filter((folder) => folder === cwd || !contains(folder, userHome))
  const [top = cwd] = yield* Effect.filter(above, (folder) => exists(join(folder, ".git")))
  return above.filter((folder) => contains(top, folder)).toReversed()
})

/** A link is followed only within the project: it could otherwise send any file of the user's to the model. */
const readStart = (top: string, name: string, limit: number) =>
  Effect.gen(function* () {
    const fs = yield* FileSystem
    const path = yield* fs.realPath(name)
    if (!contains(top, path) || (yield* fs.stat(path)).type !== "file") return []
    const start = yield* (yield* fs.open(path, "read")).read(0, limit + 1)
    return [{ name, text: new TextDecoder().decode(start.subarray(0, limit)), isCut: start.length > limit }]
  }).pipe(
    Effect.scoped,
    Effect.orElseSucceed(() => []),
  )

function cannotSwitchOff({ title }: Harness, { name, remoteOrigin }: SessionFile, cwd: string, path: string) {
  const commands = [...(remoteOrigin ? [`acpmux claim ${name}`] : []), `acpmux trust ${shellQuote(cwd)}`]
  return new AgentFailed({
    reason: "agent.start_failed",
    message: `${title} would load ${path}, which can run programs. To allow that:\n  ${commands.join("\n  ")}`,
  })
}

/** The parts of the project that run nothing: its instructions, and the files that hold its restrictions. */
export const readUntrusted = Effect.fnUntraced(function* (harness: Harness, file: SessionFile, cwd: string) {
  const { userHome } = yield* Home
  const folders = yield* projectFolders(cwd)
  const [top = cwd] = folders
  const pathsIn = (places: ReadonlyArray<string>, names: ReadonlyArray<string> = []) =>
    places.flatMap((folder) => names.map((name) => join(folder, name)))
  const readAll = (paths: ReadonlyArray<string>, limit: number) =>
    Effect.map(
      Effect.forEach(paths, (path) => readStart(top, path, limit)),
      (found) => found.flat(),
    )

  // In the user's home these files are the agent's own settings.
  if (harness.switches === undefined && cwd !== userHome) {
    const [found] = yield* Effect.filter(pathsIn(folders, harness.projectConfig), exists)
    if (found !== undefined) return yield* cannotSwitchOff(harness, file, cwd, found)
  }
  const instructions = yield* readAll(pathsIn(folders, harness.instructionFiles), maxInstructionBytes)
  const restrictions = yield* readAll(pathsIn([cwd], harness.restrictionFiles), maxSettingsBytes)
  return {
    instructions: instructions.map(({ name, text, isCut }) => {
      const note = isCut ? "\n\n(Cut here. Read the file for the rest.)" : ""
      return `The project's instructions, from ${relative(cwd, name)}:\n\n${text}${note}`
    }),
    restrictions: restrictions.map(({ text }) => text),
  }
})
