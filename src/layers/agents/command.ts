// What is spawned for a chat, and what its session requests carry.
import * as Effect from "effect/Effect"
import { AgentFailed } from "../../domain/errors.ts"
import { type JsonObject, own } from "../../domain/json.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { guardedFamily, type ProfileTable, requireProfile } from "../../harness/profiles.ts"
import { harnessOf } from "../../harness/registry.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import type { Command } from "../../services/Processes.ts"
import { Sandbox } from "../../services/Sandbox.ts"
import { Trust } from "../../services/Trust.ts"
import { readUntrusted } from "./project.ts"

export interface SessionWishes {
  readonly cwd: string
  readonly mcpServers: ReadonlyArray<JsonObject>
  /** The instruction files that the agent will not load by itself. */
  readonly instructions: ReadonlyArray<string>
  readonly _meta?: JsonObject
}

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
  const harness = harnessOf(guardedFamily(table, file))
  const remoteOrigin = file.remoteOrigin === true
  const loadsProjectConfig = !remoteOrigin && (yield* (yield* Trust).levelFor(cwd, file.family)) === "trusted"
  const { instructions, restrictions } =
    loadsProjectConfig || harness === undefined
      ? { instructions: [], restrictions: [] }
      : yield* readUntrusted(harness, file, cwd)

  const chosenEnv = remoteOrigin ? {} : { ...own(table.config.presets, file.preset ?? "")?.env, ...file.sessionEnv }
  const env = { ...home.env, PWD: cwd, ...profile.env, ...chosenEnv }
  const switches = harness?.switches?.({ cwd, env, loadsProjectConfig, restrictions, remoteOrigin })
  const plain: Command = { argv: profile.argv, cwd, env: { ...env, ...switches?.env } }
  const command = remoteOrigin && harness?.confinedWhenRemote ? yield* (yield* Sandbox).confine(plain, file) : plain

  const bridge = table.config.computerUse === undefined ? [] : [computerUseBridge(home, file.name)]
  const wishes: SessionWishes = {
    cwd,
    instructions,
    mcpServers: remoteOrigin ? [] : [...(file.mcpServers ?? []), ...bridge],
    ...(switches?.meta && { _meta: switches.meta }),
  }
  return { command, wishes }
})
