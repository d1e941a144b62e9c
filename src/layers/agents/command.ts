// What is spawned for a chat, and what its session requests carry.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { AgentFailed } from "../../domain/errors.ts"
import { type JsonObject, own } from "../../domain/json.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { type ProfileTable, requireProfile } from "../../harness/profiles.ts"
import { familyOfArgv, harnessOf } from "../../harness/registry.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import type { Command } from "../../services/Processes.ts"
import { Sandbox } from "../../services/Sandbox.ts"
import { Trust } from "../../services/Trust.ts"

export interface SessionParams {
  readonly cwd: string
  readonly mcpServers: ReadonlyArray<JsonObject>
  readonly _meta?: JsonObject
}

/** It may travel in an environment variable, which the kernel caps at 128 KiB. */
const maxInstructionBytes = 32 * 1024

/** A link is followed only within the folder: it could otherwise send any file of the user's to the model. */
const readInstructions = (cwd: string, name: string): Effect.Effect<string | undefined, never, FileSystem> =>
  Effect.gen(function* () {
    const fs = yield* FileSystem
    const path = yield* fs.realPath(join(cwd, name))
    if (!path.startsWith(join(cwd, "/")) || (yield* fs.stat(path)).type !== "file") return undefined
    const start = yield* (yield* fs.open(path, "read")).read(0, maxInstructionBytes + 1)
    const text = new TextDecoder().decode(start.subarray(0, maxInstructionBytes))
    const note = start.length > maxInstructionBytes ? `\n\n(Cut here. Read ${name} for the rest.)` : ""
    return `The project's instructions, from ${name}:\n\n${text}${note}`
  }).pipe(
    Effect.scoped,
    Effect.orElseSucceed(() => undefined),
  )

const computerUseBridge = ({ selfArgv: [command, ...args], directory }: Home["Type"], chat: string): JsonObject => ({
  name: "cmux-cua",
  command,
  args: [...args, "cua-mcp"],
  env: [
    { name: "ACPMUX_HOME", value: directory },
    { name: "ACPMUX_SESSION_NAME", value: chat },
  ],
})

export const planLaunch = Effect.fnUntraced(function* (table: ProfileTable, file: SessionFile) {
  const home = yield* Home
  const profile = yield* requireProfile(table, file.harness)
  const cwd = yield* Effect.mapError(
    (yield* FileSystem).realPath(file.cwd),
    () => new AgentFailed({ reason: "agent.start_failed", message: `the chat's folder ${file.cwd} is gone` }),
  )
  // A profile that declares another family still runs this program.
  const harness = harnessOf(file.family) ?? harnessOf(familyOfArgv(profile.argv))
  const remoteOrigin = file.remoteOrigin === true
  const loadsProjectConfig = !remoteOrigin && (yield* (yield* Trust).levelFor(cwd, file.family)) === "trusted"
  const instructionFile = loadsProjectConfig ? undefined : harness?.instructionFile
  const instructions = instructionFile === undefined ? undefined : yield* readInstructions(cwd, instructionFile)

  const chosenEnv = remoteOrigin ? {} : { ...own(table.config.presets, file.preset ?? "")?.env, ...file.sessionEnv }
  const env = { ...home.env, PWD: cwd, ...profile.env, ...chosenEnv }
  const switches = harness?.switches?.({ cwd, env, loadsProjectConfig, instructions, remoteOrigin })
  const plain: Command = { argv: profile.argv, cwd, env: { ...env, ...switches?.env } }
  const command = remoteOrigin && harness?.confinedWhenRemote ? yield* (yield* Sandbox).confine(plain, file) : plain

  const bridge = table.config.computerUse === undefined ? [] : [computerUseBridge(home, file.name)]
  const params: SessionParams = {
    cwd,
    mcpServers: remoteOrigin ? [] : [...(file.mcpServers ?? []), ...bridge],
    ...(switches?.meta && { _meta: switches.meta }),
  }
  return { command, params }
})
