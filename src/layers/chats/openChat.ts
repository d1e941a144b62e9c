// One chat on disk. The log is the truth, and session.json a snapshot that saves reading all of it.
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { type ChatState, fold, initialState, lastSeqOf } from "../../domain/chatState.ts"
import { StorageFailed, storageFailed } from "../../domain/errors.ts"
import { type Entry, type Logged, toLogged } from "../../domain/events.ts"
import { limits } from "../../domain/limits.ts"
import { afterRestart } from "../../domain/recovery.ts"
import { SessionFile, sessionSchema } from "../../domain/sessionFile.ts"
import type { Chat, ChatListener, Damage } from "../../services/Chats.ts"
import type { FileSystem } from "../../services/FileSystem.ts"
import { makeLock } from "../keyedLock.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { openEventLog } from "./eventLog.ts"
import { pager } from "./page.ts"
import { listSalvage, noteMissing, salvageLines } from "./salvage.ts"
import { readSegments } from "./segments.ts"

const Snapshot = Schema.Struct({
  ...SessionFile.fields,
  /** A log of this size holds nothing newer than the snapshot. */
  logBytes: Schema.optional(Schema.Int),
})

/** It could be written, but never read again. A message can grow fivefold on its way into a record. */
const isTooLong = (line: string): boolean =>
  line.length * 3 > limits.storeLineBytes && Buffer.byteLength(line) > limits.storeLineBytes

export interface StoredChat extends Chat {
  /** Saves the snapshot if it is behind, and closes the log's file. */
  readonly rest: Effect.Effect<void>
  /** Runs `remove` with no write under way. If it succeeds, the chat takes no more writes. */
  readonly retire: <E>(remove: Effect.Effect<void, E>) => Effect.Effect<void, E>
  /** Reads the whole log, and sets aside each line that is no record. */
  readonly damage: Effect.Effect<ReadonlyArray<Damage>>
}

export interface ChatStore {
  readonly fs: FileSystem["Type"]
  readonly segmentBytes: number
  readonly onRecords: (chat: StoredChat, records: Parameters<ChatListener>[1]) => void
}

export const openChat = Effect.fnUntraced(function* (store: ChatStore, id: string, directory: string) {
  const { fs } = store
  const path = join(directory, "session.json")
  const snapshot = yield* readStored(fs, path, sessionSchema, Snapshot)
  if (snapshot?.id !== id) {
    const problem = snapshot === undefined ? "is missing" : "names another chat than its folder"
    return yield* new StorageFailed({ reason: "storage.damaged", message: `${path} ${problem}` })
  }
  const { logBytes = 0, ...stored } = snapshot
  const log = yield* Effect.mapError(openEventLog(fs, join(directory, "events"), store.segmentBytes), storageFailed)
  const withLock = makeLock()
  const waiters = new Set<() => void>()
  const segmentsWithBadLines = new Set<string>()
  let state = initialState(stored)
  let saved: SessionFile | undefined = state.file
  let isRetired = false

  const read: Chat["read"] = (range = {}) =>
    Stream.suspend(() => readSegments(fs, log.segments(), range, (segment) => segmentsWithBadLines.add(segment))).pipe(
      Stream.mapError(storageFailed),
    )

  const salvage = Effect.gen(function* () {
    for (const segment of log.segments()) {
      if (!isRetired && segmentsWithBadLines.delete(segment.path)) yield* salvageLines(fs, segment)
    }
  }).pipe(Effect.mapError(storageFailed), Effect.uninterruptible, withLock)

  function become(next: ChatState): void {
    state = next
    for (const check of waiters) check()
  }

  const requireLive = Effect.suspend(() =>
    isRetired ? Effect.fail(storageFailed({ message: `${state.file.name} was deleted or replaced` })) : Effect.void,
  )

  const save = Effect.fnUntraced(function* (file: SessionFile) {
    // The snapshot must never be ahead of the log on disk.
    yield* Effect.mapError(log.sync, storageFailed)
    const next = { ...file, logBytes: log.bytes() }
    yield* writeStored(fs, path, next)
    saved = file
  })

  const append = Effect.fnUntraced(function* (entries: ReadonlyArray<Entry>, durably: boolean) {
    if (entries.length === 0) return []
    yield* requireLive
    const now = yield* Clock.currentTimeMillis
    const firstSeq = lastSeqOf(state) + 1
    const records: ReadonlyArray<Logged> = entries.map((entry, index) => toLogged(entry, firstSeq + index, now))
    const lines = records.map(({ line }) => line)
    if (lines.some(isTooLong)) {
      const message = `one record of a chat may hold at most ${limits.storeLineBytes / 2 ** 20} MiB`
      return yield* storageFailed({ message })
    }
    yield* Effect.mapError(log.append(lines, durably), storageFailed)
    become(fold(state, records))
    store.onRecords(chat, records)
    return records
  }, Effect.uninterruptible)

  const chat: StoredChat = {
    id,
    directory,
    state: () => state,
    transact: (decide) => withLock(Effect.suspend(() => Effect.flatMap(decide(state), (all) => append(all, true)))),
    record: (...entries) => withLock(append(entries, true)),
    note: (entries) => withLock(append(entries, false)),
    amend: (decide) =>
      Effect.gen(function* () {
        const file = { ...state.file, ...(yield* decide(state)) }
        yield* requireLive
        yield* save(file).pipe(
          Effect.andThen(() => become({ ...state, file })),
          Effect.ensuring(log.release),
          Effect.uninterruptible,
        )
      }).pipe(withLock),
    until: (holds) =>
      Effect.async((resume) => {
        const check = (): void => {
          if (holds(state) && waiters.delete(check)) resume(Effect.void)
        }
        waiters.add(check)
        check()
        return Effect.sync(() => waiters.delete(check))
      }),
    read,
    page: pager({ id, read, state: () => state }),
    rest: Effect.suspend(() => (isRetired || saved === state.file ? Effect.void : save(state.file))).pipe(
      Effect.catchAll(({ message }) => Effect.logWarning(message)),
      Effect.ensuring(log.release),
      Effect.uninterruptible,
      withLock,
    ),
    retire: (remove) =>
      log.release.pipe(
        Effect.zipRight(remove),
        Effect.map(() => {
          isRetired = true
        }),
        withLock,
      ),
    damage: Stream.runDrain(read()).pipe(
      Effect.zipRight(salvage),
      Effect.andThen(() => listSalvage(fs, directory, state.file.name)),
      Effect.catchAll(({ message }) => Effect.succeed(isRetired ? [] : [{ path: directory, problem: message }])),
    ),
  }

  const { lastSeq = 0, settledSeq = 0 } = stored
  if (log.bytes() < logBytes) {
    yield* Effect.mapError(noteMissing(fs, directory, logBytes, log.bytes()), storageFailed)
  }
  if (logBytes !== log.bytes() || settledSeq < lastSeq) {
    yield* Effect.mapError(log.mendTail(logBytes), storageFailed)
    const open = read({ afterSeq: settledSeq, beforeSeq: lastSeq + 1, kinds: ({ dir }) => dir === "mux" })
    const unread = Stream.concat(settledSeq < lastSeq ? open : Stream.empty, read({ afterSeq: lastSeq }))
    state = yield* Stream.runFold(Stream.chunks(unread), state, fold)
    // A power cut can leave a hole among the records that were not synced.
    yield* salvage
  }
  const hasCaughtUp = saved !== state.file || logBytes !== log.bytes()
  if (state.file.status !== "closed" && state.file.status !== "idle") {
    state = { ...state, file: { ...state.file, status: "idle" } }
  }
  saved = hasCaughtUp ? undefined : state.file
  const endings = afterRestart(state)
  if (hasCaughtUp || endings.length > 0) yield* Effect.ensuring(append(endings, true), chat.rest)
  return chat
})
