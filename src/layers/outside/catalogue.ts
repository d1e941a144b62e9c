// The chats in the agents' own stores. Every look lists the folders and checks each file's size and time,
// so nothing is stale; only the opening of a file that has not changed is remembered.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { maskedBeginning } from "../../domain/brief/excerpt.ts"
import { isNudge } from "../../domain/brief/instructions.ts"
import { unpack } from "../../domain/brief/markup.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, LineFramer, Oversized } from "../../domain/lines.ts"
import type { OutsideChat } from "../../domain/outside.ts"
import { abbreviate } from "../../domain/text.ts"
import { type ProfileTable, resolveProfile } from "../../harness/profiles.ts"
import { harnesses } from "../../harness/registry.ts"
import { parseRecord } from "../../harness/storeFilter.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { type AgentStore, searchShelves, storeOf } from "../agentStores.ts"
import type { StoreFile } from "./storeFiles.ts"

/** A file that is named like a chat. */
interface Entry extends StoreFile {
  readonly id: string
  readonly family: string
  /** The profile that reads this store, or the family's name while it has none. */
  readonly harness: string
}

export interface Found {
  readonly chat: OutsideChat
  readonly entry: Entry
}

interface Catalogue {
  /** Newest first. It opens no file. */
  readonly search: (table: ProfileTable, accepts: (id: string) => boolean) => Effect.Effect<Array<Entry>>
  /** The chat in each, or else the reason why it holds none. */
  readonly open: (entries: ReadonlyArray<Entry>) => Effect.Effect<{ found: Array<Found>; passedOver: Array<string> }>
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
  // Not a stream: most files need one read, and setting one up would cost more than that.
  const file = yield* fs.open(path, "read")
  const framer = new LineFramer(limits.storeLineBytes)
  for (let at = 0, isOver = false; !isOver;) {
    const block = yield* file.read(at, at === 0 ? 2 ** 14 : 2 ** 17)
    at += block.length
    isOver = endsIn(block.length === 0 ? framer.end() : framer.push(block)) || block.length === 0
  }
  if (cwd === undefined || (prompt === undefined && !isFork)) return `${path} ${problem}`
  // A copy, because a piece of a string keeps the whole string in memory.
  return structuredClone({ cwd, firstPrompt: titleOf(prompt ?? "(a fork)") })
}, Effect.scoped)

interface Remembered {
  readonly size: number
  readonly modifiedAt: number
  readonly opening: Pick<OutsideChat, "cwd" | "firstPrompt"> | string
}

export const makeCatalogue: Effect.Effect<Catalogue, never, FileSystem | Home> = Effect.gen(function* () {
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
    const named = (yield* searchShelves(list, store, () => true)).flatMap((name) => {
      const id = store.reader.idOf(name)
      return id !== undefined && accepts(id) ? { id, path: `${store.home}/${name}` } : []
    })
    const infos = yield* fs.statAll(named.map(({ path }) => path))
    return named.flatMap(({ id, path }, index): Entry | [] => {
      const info = infos[index]
      return info?.type === "file"
        ? { id, family, harness, store, path, size: info.size, modifiedAt: info.modifiedAt }
        : []
    })
  })

  return {
    search: Effect.fnUntraced(function* (table, accepts) {
      const shelves = yield* Effect.forEach(shelvesOf(home, table), (shelf) => searchShelf(shelf, accepts), {
        concurrency: 2,
      })
      const ids = new Set<string>()
      const newestFirst = shelves.flat().sort((a, b) => b.modifiedAt - a.modifiedAt)
      return newestFirst.filter(({ id }) => !ids.has(id) && ids.add(id))
    }),

    open: Effect.fnUntraced(function* (entries) {
      yield* Effect.forEach(entries.filter(isStale), refresh, { concurrency: 8, discard: true })
      const [found, passedOver]: [Array<Found>, Array<string>] = [[], []]
      for (const entry of entries) {
        const { id, family, path, modifiedAt } = entry
        const opening = remembered.get(path)?.opening ?? path
        if (typeof opening === "string") passedOver.push(opening)
        else found.push({ chat: { id, family, updatedAt: Math.floor(modifiedAt), ...opening }, entry })
      }
      return { found, passedOver }
    }),
  }
})
