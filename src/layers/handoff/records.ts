// The files in handoffs/. Only what is needed to find one stays in memory.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { type StorageFailed, storageFailed } from "../../domain/errors.ts"
import { HandoffRecord, handoffSchema } from "../../domain/handoffRecord.ts"
import type { Damage } from "../../services/Chats.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { makeLock } from "../keyedLock.ts"
import { readStored, writeStored } from "../storedJson.ts"

interface IndexEntry extends Pick<HandoffRecord, "handoffId" | "handoffKey" | "state"> {
  readonly sourceId: string
  readonly targetId: string
}

export interface HandoffRecords {
  /** Oldest first. */
  readonly index: Effect.Effect<ReadonlyArray<IndexEntry>, StorageFailed>
  readonly read: (handoffId: string) => Effect.Effect<HandoffRecord | undefined, StorageFailed>
  readonly save: (record: HandoffRecord) => Effect.Effect<void, StorageFailed>
  /** Also for a first save that failed, since it may have left its file. */
  readonly forget: (handoffId: string) => Effect.Effect<void, StorageFailed>
  readonly damage: Effect.Effect<ReadonlyArray<Damage>>
}

export const makeRecords: Effect.Effect<HandoffRecords, never, FileSystem | Home> = Effect.gen(function* () {
  const fs = yield* FileSystem
  const folder = join((yield* Home).directory, "handoffs")
  const pathOf = (handoffId: string): string => join(folder, `${handoffId}.json`)
  const entries = new Map<string, IndexEntry>()
  const damaged = new Map<string, StorageFailed>()
  const sync = Effect.mapError(fs.syncDirectory(folder), storageFailed)
  const withLock = makeLock()
  let isLoaded = false

  const note = ({ handoffId, handoffKey, state, source, target }: HandoffRecord): void => {
    entries.set(handoffId, { handoffId, handoffKey, state, sourceId: source.sessionId, targetId: target.sessionId })
  }

  const readFile = (handoffId: string): Effect.Effect<HandoffRecord | undefined, StorageFailed> =>
    Effect.tapBoth(readStored(fs, pathOf(handoffId), handoffSchema, HandoffRecord), {
      onFailure: (failure) => Effect.sync(() => failure.reason !== "storage.failed" && damaged.set(handoffId, failure)),
      onSuccess: (record) =>
        Effect.sync(() => {
          damaged.delete(handoffId)
          if (record?.handoffId === handoffId) note(record)
        }),
    })

  // A file that cannot be read just now is not skipped: its key could be prepared a second time.
  const load = Effect.gen(function* () {
    if (isLoaded) return
    const names = (yield* Effect.mapError(ifExists(fs.list(folder)), storageFailed)) ?? []
    if (names.length > 0) yield* sync
    for (const name of names.filter((each) => each.endsWith(".json")).sort()) {
      yield* Effect.catchIf(
        readFile(name.slice(0, -".json".length)),
        ({ reason }) => reason !== "storage.failed",
        () => Effect.void,
      )
    }
    isLoaded = true
  }).pipe(withLock)

  /** A file may have been damaged, mended or removed since it was read. */
  const unload = Effect.sync(() => {
    isLoaded = false
    damaged.clear()
  }).pipe(withLock)

  return {
    index: Effect.map(load, () => [...entries.values()]),
    // Only a listed name is ever used as a path.
    read: (handoffId) =>
      Effect.flatMap(load, () =>
        entries.has(handoffId) || damaged.has(handoffId) ? readFile(handoffId) : Effect.succeed(undefined),
      ),
    save: (record) =>
      Effect.mapError(fs.makeDirectory(folder), storageFailed).pipe(
        Effect.zipRight(writeStored(fs, pathOf(record.handoffId), record)),
        Effect.map(() => note(record)),
        // It may have failed at its last step, and what can then be read must be synced before it is relied on.
        Effect.tapError(() => unload),
        Effect.uninterruptible,
      ),
    forget: (handoffId) =>
      ifExists(Effect.zipRight(fs.remove(pathOf(handoffId)), fs.syncDirectory(folder))).pipe(
        Effect.mapBoth({ onFailure: storageFailed, onSuccess: () => void entries.delete(handoffId) }),
      ),
    damage: Effect.match(Effect.zipRight(unload, load), {
      onFailure: ({ message }) => [{ path: folder, problem: message }],
      onSuccess: () => [...damaged].map(([handoffId, { message }]) => ({ path: pathOf(handoffId), problem: message })),
    }),
  }
})
