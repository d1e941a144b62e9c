import * as Schema from "effect/Schema"
import { JsonObject } from "./decode.ts"
import { limits } from "./limits.ts"

/** One line of a chat's log. `in` is from the agent, `out` is to it, and `mux` is acpmux's own record. */
export const LogRecord = Schema.Struct({
  seq: Schema.Int,
  at: Schema.Number,
  dir: Schema.Literal("in", "out", "mux"),
  kind: Schema.String,
  msg: JsonObject,
})
export type LogRecord = typeof LogRecord.Type

export const Event = Schema.Struct({ sessionId: Schema.String, ...LogRecord.fields }).annotations({
  identifier: "Event",
})
export type Event = typeof Event.Type

/** A record before the log gives it a place. `json` is `msg` as text, when that is already at hand. */
export interface Entry extends Pick<LogRecord, "dir" | "kind" | "msg"> {
  readonly json?: string
}

/** A record with its line in the log, so that passing it on needs no second serialisation. */
export interface Logged extends LogRecord {
  readonly line: string
}

export const mux = (kind: string, msg: JsonObject = {}): Entry => ({ dir: "mux", kind, msg })

/** The key order is part of the format: readers filter on a line's head without parsing the rest. */
export function toLogged({ dir, kind, msg, json }: Entry, seq: number, at: number): Logged {
  const head = `{"seq":${seq},"at":${at},"dir":"${dir}","kind":${JSON.stringify(kind)}`
  return { seq, at, dir, kind, msg, line: `${head},"msg":${json ?? JSON.stringify(msg)}}` }
}

/** A record too big for one message, once wrapped, is sent without its `msg`. The log keeps it whole. */
export function fitForWire(record: Logged): Logged {
  const room = limits.messageBytes - 256 * 1024
  const bytes = record.line.length * 3 > room ? Buffer.byteLength(record.line) : 0
  const { dir, kind, seq, at } = record
  return bytes > room ? toLogged({ dir, kind, msg: { truncated: true, bytes } }, seq, at) : record
}

const transcriptRecords = new Set([
  "user_message",
  "queued",
  "queue_updated",
  "dequeued",
  "queue_removed",
  "queue_order",
  "queue_paused",
  "queue_resumed",
  "turn_started",
  "turn_result",
  "prompt_refused",
  "permission_request",
  "permission_decision",
  "permission_auto",
])
const stateUpdates = new Set([
  "usage_update",
  "available_commands_update",
  "current_mode_update",
  "config_option_update",
])

type Head = Pick<LogRecord, "dir" | "kind">

/** A live `session/update` from the agent. Other messages have a method, with a slash, as their kind. */
export const isUpdate = ({ dir, kind }: Head): boolean =>
  dir === "in" && !kind.includes("/") && !kind.endsWith(".replay")

const categories = new Map<string, (head: Head) => boolean>([
  ["all", () => true],
  ["mux", ({ dir }) => dir === "mux"],
  ["wire", ({ dir }) => dir !== "mux"],
  [
    "transcript",
    (head) => (head.dir === "mux" ? transcriptRecords.has(head.kind) : isUpdate(head) && !stateUpdates.has(head.kind)),
  ],
])

export type KindFilter = (head: Head) => boolean

/** `kinds` mixes exact kinds with categories. None at all matches everything. */
export function kindFilter(kinds: ReadonlyArray<string> | undefined): KindFilter {
  if (kinds === undefined || kinds.length === 0) return () => true
  const exact = new Set(kinds)
  const wanted = [...exact].flatMap((kind) => categories.get(kind) ?? [])
  return (head) => exact.has(head.kind) || wanted.some((inCategory) => inCategory(head))
}

export const Page = Schema.Struct({ events: Schema.Array(Event), hasMore: Schema.Boolean, lastSeq: Schema.Int })
export type Page = typeof Page.Type

export const PageQuery = Schema.Struct({
  afterSeq: Schema.optionalWith(Schema.NonNegativeInt, { nullable: true }),
  beforeSeq: Schema.optionalWith(Schema.NonNegativeInt, { nullable: true }),
  limit: Schema.optionalWith(Schema.NonNegativeInt, { nullable: true }),
  kinds: Schema.optionalWith(Schema.Array(Schema.String), { nullable: true }),
  /** A run of text chunks comes as one event. It has the `seq` of the one that was read last, so that paging goes on. */
  joinChunks: Schema.optionalWith(Schema.Boolean, { nullable: true }),
})
export type PageQuery = typeof PageQuery.Type
