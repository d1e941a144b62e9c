// The digest of a chat's log. A long chat's is saved beside it after a turn, so a handoff reads only what came since.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Digester } from "../../domain/brief/Digester.ts"
import { Digest } from "../../domain/brief/digest.ts"
import { conversationKinds, logReader } from "../../domain/brief/logReader.ts"
import type { Window } from "../../domain/brief/recentMessages.ts"
import { lastSeqOf } from "../../domain/chatState.ts"
import { isFromSubagent } from "../../harness/registry.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { makeLock } from "../keyedLock.ts"
import { readStored, writeStored } from "../storedJson.ts"

const format = "acpmux.brief.v1"
const Saved = Schema.Struct({ schema: Schema.Literal(format), lastSeq: Schema.Int, digest: Digest })
const recordsPerSave = 2000

export interface LogQuery {
  readonly exceptTurn?: string | undefined
  readonly window?: Window | undefined
}

export const makeLogDigests = Effect.gen(function* () {
  const fs = yield* FileSystem
  const chats = yield* Chats
  const forkFor = yield* FiberMap.makeRuntime<never, string>()
  const savedAt = new WeakMap<Chat, number>()

  const digestLog = Effect.fnUntraced(function* (chat: Chat, { exceptTurn, window }: LogQuery = {}) {
    const state = chat.state()
    const lastSeq = lastSeqOf(state)
    const path = join(chat.directory, "brief.json")
    const isTheEnd = !window?.skip && window?.containing === undefined
    const usesSaved = isTheEnd && lastSeq >= recordsPerSave
    // It is only a cache: whatever is wrong with it, the log has the truth.
    const stored = usesSaved
      ? yield* Effect.orElseSucceed(readStored(fs, path, format, Saved), () => undefined)
      : undefined
    const saved = stored !== undefined && stored.lastSeq <= lastSeq ? stored : undefined
    const afterSeq = saved?.lastSeq ?? 0

    const digester = new Digester(window)
    const tell = logReader(digester, isFromSubagent, exceptTurn)
    const records = chat.read({ afterSeq, beforeSeq: lastSeq + 1, newestFirst: true, kinds: conversationKinds })
    yield* Stream.runForEachChunk(records, (batch) =>
      Effect.sync(() => {
        for (const record of batch) tell(record)
      }),
    )
    if (saved !== undefined) digester.addOlder(saved.digest)
    const digest = digester.finish()

    // Only between turns, where no reply or tool call is split.
    if (usesSaved && state.turn === null && lastSeq - afterSeq >= recordsPerSave) {
      const next: typeof Saved.Type = { schema: format, lastSeq, digest }
      yield* Effect.ignore(writeStored(fs, path, next))
      savedAt.set(chat, lastSeq)
    } else if (usesSaved) savedAt.set(chat, afterSeq)
    return digest
  })

  const oneAtATime = makeLock()
  yield* chats.listen((chat, records) => {
    const ended = records.findLast(({ kind }) => kind === "turn_result")
    if (ended === undefined || ended.seq - (savedAt.get(chat) ?? 0) < recordsPerSave) return
    const save = Effect.suspend(() => (chat.state().turn === null ? Effect.ignore(digestLog(chat)) : Effect.void))
    // The delay leaves the machine to the clients that are still taking in the turn.
    forkFor(chat.id, Effect.delay(oneAtATime(save), "1 second"), { onlyIfMissing: true })
  })

  return digestLog
})
