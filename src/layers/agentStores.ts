// Where agents keep their own files on this machine.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { own } from "../domain/json.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import { type ProfileTable, profileNamed } from "../harness/profiles.ts"
import { harnessOf } from "../harness/registry.ts"
import type { StoreTravel } from "../harness/StoreTravel.ts"
import { type FileError, type FileSystem, ifExists } from "../services/FileSystem.ts"
import type { Home } from "../services/Home.ts"

export interface AgentStore {
  readonly home: string
  readonly travel: StoreTravel
}

/** The store of a chat's agent, as the environment that it is started with places it. */
export function storeOf(
  home: Home["Type"],
  table: ProfileTable,
  { harness, family, preset, sessionEnv }: Pick<SessionFile, "harness" | "family" | "preset" | "sessionEnv">,
): AgentStore | undefined {
  const profile = profileNamed(table, harness)
  const store = harnessOf(profile?.family ?? family)?.store
  const env = { ...home.env, ...profile?.env, ...own(table.config.presets, preset ?? "")?.env, ...sessionEnv }
  return store && { home: store.home(env.HOME ?? home.userHome, env), travel: store.travel }
}

/** Every name, relative to the agent's home, under which it would find this session. A symlink counts. */
export function findStores(
  fs: FileSystem["Type"],
  { home, travel }: AgentStore,
  agentSessionId: string,
): Effect.Effect<ReadonlyArray<string>, FileError> {
  const search: (folder: string, depth: number) => Effect.Effect<Array<string>, FileError> = Effect.fnUntraced(
    function* (folder, depth) {
      const found: Array<string> = []
      for (const name of (yield* ifExists(fs.list(join(home, folder)))) ?? []) {
        if (travel.isStoreOf(name, agentSessionId)) found.push(join(folder, name))
        else if (depth > 0 && !name.endsWith(".jsonl")) found.push(...(yield* search(join(folder, name), depth - 1)))
      }
      return found
    },
  )
  return Effect.map(
    Effect.forEach(travel.shelves, ({ folder, depth }) => search(folder, depth)),
    (found) => found.flat(),
  )
}
