import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Event } from "../domain/events.ts"
import type { ChatApi } from "./ChatApi.ts"
import type { Caller } from "./wire/call.ts"

interface Range {
  readonly sessionId: string
  readonly kinds: ReadonlyArray<string> | undefined
  readonly afterSeq: number
  /** Later records are left to the subscription that began there. */
  readonly lastSeq: number
  /** Only with an infinite `lastSeq`, as a run could reach across any other. */
  readonly joinChunks?: boolean
}

/** Reads a stretch of a chat's log, a page at a time. The daemon reads the next page while one is handled. */
export const eachPage = Effect.fnUntraced(function* (
  call: Caller<RpcGroup.Rpcs<typeof ChatApi>>,
  { afterSeq, lastSeq, ...query }: Range,
  onPage: (events: ReadonlyArray<Event>) => Effect.Effect<unknown>,
) {
  const fetchAfter = (cursor: number) =>
    cursor === lastSeq ? Effect.succeed(undefined) : Effect.fork(call("_acpmux/events", { ...query, afterSeq: cursor }))
  for (let next = yield* fetchAfter(afterSeq); next !== undefined;) {
    const { events, hasMore } = yield* Fiber.join(next)
    next = yield* fetchAfter(hasMore ? Math.min(events.at(-1)?.seq ?? lastSeq, lastSeq) : lastSeq)
    // Lets that request leave before this page keeps the thread busy.
    yield* Effect.yieldNow()
    yield* onPage(events.filter(({ seq }) => seq <= lastSeq))
  }
})
