// The chats in the agents' own stores. Every look lists the folders and checks each file's size and time,
// so nothing is stale; only the opening of a file that has not changed is remembered.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import { maskedBeginning } from "../../domain/brief/excerpt.ts"
import { isNudge } from "../../domain/brief/instructions.ts"
import { unpack } from "../../domain/brief/markup.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import type { OutsideChat } from "../../domain/outside.ts"
import { abbreviate } from "../../domain/text.ts"
import { type ProfileTable, resolveProfile } from "../../harness/profiles.ts"
import { harnesses } from "../../harness/registry.ts"
import { parseRecord } from "../../harness/storeFilter.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { type AgentStore, searchShelves, storeOf } from "../agentStores.ts"
import type { StoreFile } from "./storeFiles.ts"

export interface Found {
  readonly chat: OutsideChat
  /** The profile that reads this store, or the family's name while it has none. */
  readonly harness: string
  readonly file: StoreFile
}

export interface Catalogue {
  /** Newest first. */
  readonly found: ReadonlyArray<Found>
  /** Why each other file that is named like a chat is not one. */
  readonly passedOver: ReadonlyArray<string>
}

interface Shelf {
  readonly harness: string
  readonly family: string
  readonly store: AgentStore
}

/** Profiles may keep their stores in homes of their own. A shared home goes to the profile that the family means. */
function shelvesOf(home: Home["Type"], table: ProfileTable): Array<Shelf> {
  const shelves = new Map<string, Shelf>()
  for (const { family } of harnesses) {
    const preferred = Either.getOrUndefined(resolveProfile(table, family))
    const profiles = [preferred, ...table.profiles].flatMap((each) => (each?.family === family ? each.name : []))
    for (const harness of [...profiles, family]) {
      const store = storeOf(home, table, { harness, family })
      const key = `${family} ${store?.home}`
      if (store !== undefined && !shelves.has(key)) shelves.set(key, { harness, family, store })
    }
  }
  return [...shelves.values()]
}

function titleOf(prompt: string): string {
  const capsule = unpack(prompt)
  return abbreviate(maskedBeginning(capsule?.original ?? capsule?.task ?? prompt, 800), 200)
}

/** After a first prompt such as "hi", this many more records are searched for one that says more. */
const patience = 100

/** For a file that holds no chat of the user's, the reason. */
const readOpening = Effect.fnUntraced(function* (fs: FileSystem["Type"], { path, store }: StoreFile) {
  let cwd: string | undefined
  let prompt: string | undefined
  let isFork = false
  let problem = "is empty"
  let left = Infinity
  const blocks = fs.readLines(path, limits.storeLineBytes, { blockBytes: 2 ** 16 })
  const endsIn = (lines: ReadonlyArray<Line>): boolean => {
    for (const line of lines) {
      const record = line instanceof Oversized ? undefined : parseRecord(line)
      const opening = record === undefined ? {} : store.reader.opening(record)
      if (record !== undefined) problem = opening.isSubagents ? "is a subagent's chat" : "holds no prompt"
      else if (problem === "is empty") problem = "does not have a JSON object on each line"
      if (opening.isSubagents) return true
      cwd ??= opening.cwd
      isFork ||= opening.base !== undefined
      if (opening.prompt !== undefined && (prompt === undefined || isNudge(prompt))) {
        prompt = opening.prompt
        left = isNudge(prompt) ? Math.min(left, patience) : 0
      }
      if (left-- <= 0 && cwd !== undefined) return true
    }
    return false
  }
  yield* Stream.runDrain(Stream.takeUntil(blocks, endsIn))
  if (cwd === undefined || (prompt === undefined && !isFork)) return `${path} ${problem}`
  // A copy, because a piece of a string keeps the whole string in memory.
  return structuredClone({ cwd, firstPrompt: titleOf(prompt ?? "(a fork)") })
})

interface Remembered {
  readonly size: number
  readonly modifiedAt: number
  readonly opening: Pick<OutsideChat, "cwd" | "firstPrompt"> | string
}

/** Gives the search for the chats whose id it accepts. */
export const makeCatalogue = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const remembered = new Map<string, Remembered>()
  const list = (folder: string) => Effect.orElseSucceed(fs.list(folder), () => undefined)

  const refresh = (file: StoreFile): Effect.Effect<void> =>
    Effect.match(readOpening(fs, file), {
      // With a size that no file has, so that it is tried again.
      onFailure: ({ message }) => void remembered.set(file.path, { size: -1, modifiedAt: 0, opening: message }),
      onSuccess: (opening) => void remembered.set(file.path, { size: file.size, modifiedAt: file.modifiedAt, opening }),
    })

  const isStale = ({ path, size, modifiedAt }: StoreFile): boolean => {
    const known = remembered.get(path)
    return known?.size !== size || known.modifiedAt !== modifiedAt
  }

  const searchShelf = Effect.fnUntraced(function* (
    { harness, family, store }: Shelf,
    accepts: (id: string) => boolean,
  ) {
    const entries = (yield* searchShelves(list, store, () => true)).flatMap((name) => {
      const id = store.reader.idOf(name)
      return id !== undefined && accepts(id) ? { id, path: join(store.home, name) } : []
    })
    const infos = yield* fs.statAll(entries.map(({ path }) => path))
    const files = entries.flatMap(({ id, path }, index) => {
      const info = infos[index]
      return info?.type === "file" ? { id, store, path, size: info.size, modifiedAt: info.modifiedAt } : []
    })
    yield* Effect.forEach(files.filter(isStale), refresh, { concurrency: 8, discard: true })
    return files.map((file): Found | string => {
      const opening = remembered.get(file.path)?.opening ?? ""
      if (typeof opening === "string") return opening
      return { chat: { id: file.id, family, updatedAt: Math.floor(file.modifiedAt), ...opening }, harness, file }
    })
  })

  return (table: ProfileTable, accepts: (id: string) => boolean): Effect.Effect<Catalogue> =>
    Effect.forEach(shelvesOf(home, table), (shelf) => searchShelf(shelf, accepts), { concurrency: 2 }).pipe(
      Effect.map((shelves) => {
        const ids = new Set<string>()
        const all = shelves.flat()
        const found = all
          .filter((each) => typeof each !== "string")
          .sort((a, b) => b.file.modifiedAt - a.file.modifiedAt)
          .filter(({ chat }) => !ids.has(chat.id) && ids.add(chat.id))
        return { found, passedOver: all.filter((each) => typeof each === "string") }
      }),
    )
})
