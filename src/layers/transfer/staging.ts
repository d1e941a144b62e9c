// What moves keep under <home>/transfers/.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { type StorageFailed, storageFailed } from "../../domain/errors.ts"
import type { Logged } from "../../domain/events.ts"
import type { Chat, LogRange } from "../../services/Chats.ts"
import { type FileError, FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { readStored, writeStored } from "../storedJson.ts"

/** An entry's name is one of these and an id. An outgoing bundle's is its `transferId` alone. */
export const prefixes = {
  receive: "in-",
  forgotten: "forgot-",
  restore: "restore-",
  landed: "landed-",
  departure: "left-",
} as const

const departureFormat = "acpmux.departure.v1"

/** That a chat once left this daemon. It outlives the moved-away copy, which the person may delete. */
const Departure = Schema.Struct({
  schema: Schema.Literal(departureFormat),
  epoch: Schema.Int,
  /** The size of the agent's store as it was left behind. */
  storeBytes: Schema.optional(Schema.Int),
})
type Departure = typeof Departure.Type

export const newestRecord = (
  chat: Chat,
  kind: string,
  range: LogRange = {},
): Effect.Effect<Logged | undefined, StorageFailed> =>
  chat
    .read({ ...range, newestFirst: true, kinds: (head) => head.dir === "mux" && head.kind === kind })
    .pipe(Stream.runHead, Effect.map(Option.getOrUndefined))

/** The record that proves that a move landed. */
export const receiptOf = (chat: Chat, transferId: string): Effect.Effect<Logged | undefined, StorageFailed> =>
  chat
    .read({
      newestFirst: true,
      containing: transferId,
      kinds: ({ dir, kind }) => dir === "mux" && kind === "transferred_in",
    })
    .pipe(
      Stream.filter(({ msg }) => msg.transferId === transferId),
      Stream.runHead,
      Effect.map(Option.getOrUndefined),
    )

export const staging = Effect.gen(function* () {
  const fs = yield* FileSystem
  const root = join((yield* Home).directory, "transfers")
  const pathOf = (kind: keyof typeof prefixes, id: string): string => join(root, prefixes[kind] + id)
  const departureOf = (sessionId: string): Effect.Effect<Departure | undefined, StorageFailed> =>
    readStored(fs, pathOf("departure", sessionId), departureFormat, Departure)
  const exists = (path: string): Effect.Effect<boolean, StorageFailed> =>
    Effect.mapBoth(ifExists(fs.lstat(path)), { onFailure: storageFailed, onSuccess: Boolean })
  const landedPath = (sessionId: string, transferId: string): string => pathOf("landed", `${sessionId}+${transferId}`)
  const isMarkedLanded = (sessionId: string, transferId: string) => exists(landedPath(sessionId, transferId))

  return {
    root,
    pathOf,
    idsOf: (kind: keyof typeof prefixes): Effect.Effect<ReadonlyArray<string>, FileError> =>
      Effect.map(ifExists(fs.list(root)), (names = []) =>
        names.flatMap((name) => (name.startsWith(prefixes[kind]) ? [name.slice(prefixes[kind].length)] : [])),
      ),
    departureOf,
    noteDeparture: (sessionId: string, departure: Omit<Departure, "schema">): Effect.Effect<void, StorageFailed> =>
      writeStored(fs, pathOf("departure", sessionId), { schema: departureFormat, ...departure }),
    /** The receipt is in the chat's log, and this mark outlives a chat that the person deletes. */
    markLanded: (sessionId: string, transferId: string): Effect.Effect<void, FileError> =>
      fs.writeAtomic(landedPath(sessionId, transferId), ""),
    isMarkedLanded,
    isForgotten: (transferId: string) => exists(pathOf("forgotten", transferId)),
    hasLanded: Effect.fnUntraced(function* (sessionId: string, chat: Chat | undefined, transferId: string) {
      if (yield* isMarkedLanded(sessionId, transferId)) return true
      return chat !== undefined && (yield* receiptOf(chat, transferId)) !== undefined
    }),
  }
})
