import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import type { Event } from "../domain/events.ts"
import type { ChatApi } from "./ChatApi.ts"
import type { Caller } from "./wire/call.ts"

interface Range {
  readonly sessionId: string
  readonly kinds: ReadonlyArray<string> | undefined
  readonly afterSeq: number
  /** Later records are left to the subscription that began there. */
  readonly lastSeq: number
}

/** Reads a stretch of a chat's log, a page at a time. */
export const eachPage = Effect.fnUntraced(function* (
  call: Caller<RpcGroup.Rpcs<typeof ChatApi>>,
  { sessionId, kinds, afterSeq, lastSeq }: Range,
  onPage: (events: ReadonlyArray<Event>) => Effect.Effect<unknown>,
) {
  for (let cursor = afterSeq; cursor !== lastSeq; ) {
    const { events, hasMore } = yield* call("_acpmux/events", { sessionId, afterSeq: cursor, kinds })
    yield* onPage(events.filter(({ seq }) => seq <= lastSeq))
    cursor = hasMore ? Math.min(events.at(-1)?.seq ?? lastSeq, lastSeq) : lastSeq
  }
})
