// Reads a chat from an agent's own store, and never writes there.
import { hash } from "node:crypto"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Digester } from "../../domain/brief/Digester.ts"
import type { Window } from "../../domain/brief/recentMessages.ts"
import { StorageFailed, storageFailed } from "../../domain/errors.ts"
import { digText } from "../../domain/json.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import type { BackwardReader } from "../../harness/StoreReader.ts"
import { parseRecord } from "../../harness/storeFilter.ts"
import { type FileError, type FileSystem, ifExists } from "../../services/FileSystem.ts"
import { type AgentStore, findStores } from "../agentStores.ts"
import { linesBackwards } from "../linesBackwards.ts"
import { largeBytes, tightHeap } from "../system/tightHeap.ts"

type Fs = FileSystem["Type"]

export interface StoreFile {
  readonly store: AgentStore
  readonly path: string
  readonly size: number
  readonly modifiedAt: number
}

const fileAt = (fs: Fs, store: AgentStore, path: string): Effect.Effect<StoreFile | undefined, FileError> =>
  Effect.map(ifExists(fs.stat(path)), (info) => (info?.type === "file" ? { ...info, store, path } : undefined))

/** The file at `lastSeenAt` if it is still there. Otherwise, of several copies, the one written last. */
export const findStoreFile = Effect.fnUntraced(function* (
  fs: Fs,
  store: AgentStore,
  agentSessionId: string,
  lastSeenAt?: string,
) {
  let newest = lastSeenAt === undefined ? undefined : yield* fileAt(fs, store, lastSeenAt)
  if (newest !== undefined) return newest
  for (const name of yield* findStores(fs, store, agentSessionId)) {
    const file = yield* fileAt(fs, store, join(store.home, name))
    if (file !== undefined && file.modifiedAt > (newest?.modifiedAt ?? -Infinity)) newest = file
  }
  return newest
}, Effect.mapError(storageFailed))

const tooLong = (path: string, { limit }: Oversized): StorageFailed =>
  new StorageFailed({
    reason: "storage.damaged",
    message: `${path} has a line over the limit of ${limit / 2 ** 20} MiB`,
  })

/** Gives a reader the lines of a store, last first, until one of them is the last that is wanted. */
function feed(
  fs: Fs,
  { path, size }: StoreFile,
  reader: Pick<BackwardReader, "line" | "release">,
  { blockBytes, isLast }: { readonly blockBytes: number; readonly isLast?: (line: Buffer) => boolean },
): Effect.Effect<void, StorageFailed> {
  const blocks = Stream.mapError(linesBackwards(fs, path, { end: size, blockBytes }), storageFailed)
  const endsIn = (lines: ReadonlyArray<Line>): Effect.Effect<boolean, StorageFailed> => {
    for (const line of lines) {
      if (line instanceof Oversized) return Effect.fail(tooLong(path, line))
      reader.line(line)
      if (isLast?.(line)) return Effect.succeed(true)
    }
    reader.release()
    return Effect.succeed(false)
  }
  // Not `runForEachWhile`, which keeps every block until the stream ends.
  return Stream.runDrain(Stream.takeUntilEffect(blocks, endsIn))
}

/** A fork goes on in the store that it was forked from, as far as that still exists. */
export const digestStore = Effect.fnUntraced(function* (fs: Fs, file: StoreFile, window?: Window) {
  if (file.size > largeBytes) yield* tightHeap
  const digester = new Digester(window)
  const seen = new Set<string>()
  for (let part: StoreFile | undefined = file; part !== undefined && !seen.has(part.path);) {
    seen.add(part.path)
    const reader = file.store.reader.backwards(digester)
    yield* feed(fs, part, reader, { blockBytes: 2 ** 20 })
    const base = reader.end()
    const parent: StoreFile | undefined = base && (yield* findStoreFile(fs, file.store, base.agentSessionId))
    part = base && parent && { ...parent, size: Math.min(parent.size, base.bytes) }
  }
  return digester.finish()
}, Effect.scoped)

/** Whether the user wrote a prompt between two times. It reads only what was appended since the first. */
export const hasPromptBetween = Effect.fnUntraced(function* (fs: Fs, file: StoreFile, after: number, until: number) {
  let verdict: boolean | undefined
  const line = (bytes: Buffer): void => {
    const record = parseRecord(bytes) ?? {}
    const at = Date.parse(digText(record, "timestamp") ?? "")
    if (at <= after || at > until) verdict = false
    else if (at > after && file.store.reader.opening(record).prompt !== undefined) verdict = true
  }
  const isLast = (): boolean => verdict !== undefined
  if (file.modifiedAt > after) yield* feed(fs, file, { line, release() {} }, { blockBytes: 2 ** 16, isLast })
  return verdict === true
})

/** Names the newest line of the conversation. An agent also appends bookkeeping, which must not count as growth. */
export const newestLineOf = Effect.fnUntraced(function* (fs: Fs, file: StoreFile) {
  const digester = new Digester()
  const reader = file.store.reader.backwards(digester)
  let name = ""
  const isLast = (line: Buffer): boolean => {
    if (digester.hasBegun) name = hash("sha256", line).slice(0, 16)
    return digester.hasBegun
  }
  yield* feed(fs, file, reader, { blockBytes: 2 ** 16, isLast })
  return name
})
