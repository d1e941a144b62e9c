// Where agents keep their own files on this machine.
import { basename, join } from "node:path"
import * as Effect from "effect/Effect"
import { own } from "../domain/json.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import { type ProfileTable, profileNamed } from "../harness/profiles.ts"
import { harnessOf } from "../harness/registry.ts"
import type { StoreReader } from "../harness/StoreReader.ts"
import type { StoreTravel } from "../harness/StoreTravel.ts"
import { type FileError, type FileSystem, ifExists } from "../services/FileSystem.ts"
import type { Home } from "../services/Home.ts"

export interface AgentStore {
  readonly home: string
  readonly reader: StoreReader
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
  return store && { ...store, home: store.home(env.HOME ?? home.userHome, env) }
}

/** The names on an agent's shelves that `accepts` picks, relative to its home. */
export function searchShelves<E>(
  list: (folder: string) => Effect.Effect<ReadonlyArray<string> | undefined, E>,
  { home, travel }: Pick<AgentStore, "home" | "travel">,
  accepts: (path: string) => boolean,
): Effect.Effect<ReadonlyArray<string>, E> {
  const searchAll = (shelves: StoreTravel["shelves"]): Effect.Effect<Array<string>, E> =>
    Effect.map(Effect.forEach(shelves, search, { concurrency: 8 }), (found) => found.flat())

  const search = ({ folder, depth }: StoreTravel["shelves"][number]): Effect.Effect<Array<string>, E> =>
    Effect.flatMap(list(join(home, folder)), (names = []) => {
      const paths = names.map((name) => `${folder}/${name}`)
      const inner = depth === 0 ? [] : paths.filter((path) => !path.endsWith(".jsonl"))
      const deeper = searchAll(inner.map((path) => ({ folder: path, depth: depth - 1 })))
      return Effect.map(deeper, (found) => [...paths.filter(accepts), ...found])
    })

  return searchAll(travel.shelves)
}

/** Every name, relative to the agent's home, under which it would find this session. A symlink counts. */
export const findStores = (
  fs: FileSystem["Type"],
  store: Pick<AgentStore, "home" | "travel">,
  agentSessionId: string,
): Effect.Effect<ReadonlyArray<string>, FileError> =>
  searchShelves(
    (folder) => ifExists(fs.list(folder)),
    store,
    (path) => store.travel.isStoreOf(basename(path), agentSessionId),
  )
