import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { lastSeqOf } from "../../domain/chatState.ts"
import { joinRuns } from "../../domain/chunkRuns.ts"
import { CursorFuture } from "../../domain/errors.ts"
import { type Event, fitForWire, kindFilter, type LogRecord } from "../../domain/events.ts"
import { limits } from "../../domain/limits.ts"
import type { Chat } from "../../services/Chats.ts"

export const pager = (chat: Pick<Chat, "id" | "state" | "read">): Chat["page"] =>
  Effect.fnUntraced(function* ({ afterSeq, beforeSeq, limit = 5000, kinds, joinChunks }, newest) {
    const lastSeq = lastSeqOf(chat.state())
    if (afterSeq !== undefined && afterSeq > lastSeq) {
      return yield* new CursorFuture({ message: `afterSeq is ${afterSeq}, and the log ends at ${lastSeq}` })
    }
    const newestFirst = newest || beforeSeq !== undefined
    const events: Array<Event> = []
    const emit = ({ seq, at, dir, kind, msg }: LogRecord): void => {
      events.push({ sessionId: chat.id, seq, at, dir, kind, msg })
    }
    const runs = joinChunks ? joinRuns(newestFirst, emit) : undefined
    const add = runs?.add ?? emit
    let [count, bytes] = [0, 0]
    const records = chat.read({ afterSeq, beforeSeq, newestFirst, kinds: kindFilter(kinds) })
    const hasMore = yield* Stream.runFoldWhile(
      records,
      false,
      (isFull) => !isFull,
      (isFull, record) => {
        if (isFull || record.seq > lastSeq) return isFull
        const fitted = fitForWire(record)
        bytes += Buffer.byteLength(fitted.line) + chat.id.length + 16
        if (count >= limit || (count > 0 && bytes > limits.pageBytes)) return true
        count++
        add(fitted)
        return false
      },
    )
    runs?.end()
    return { events: newestFirst ? events.reverse() : events, hasMore, lastSeq }
  })
