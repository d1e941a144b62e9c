// A streamed reply is thousands of records. A reader that only wants its text can have them as one.
import { isDeepStrictEqual } from "node:util"
import { updateOf } from "./content.ts"
import type { LogRecord } from "./events.ts"
import { dig, digText, isObject, type JsonObject } from "./json.ts"

const textOf = ({ dir, kind, msg }: LogRecord): string | undefined =>
  dir === "in" && (kind === "agent_message_chunk" || kind === "agent_thought_chunk")
    ? digText(updateOf(msg), "content", "text")
    : undefined

/** Chunks of another message, or of a subagent, differ in one of these. */
const isSameSpeech = (a: unknown, b: unknown): boolean =>
  dig(a, "messageId") === dig(b, "messageId") && isDeepStrictEqual(dig(a, "_meta"), dig(b, "_meta"))

/** A copy with another text at the end of this path. */
const withText = (value: unknown, text: string, [key = "", ...rest]: ReadonlyArray<string>): JsonObject => ({
  ...(isObject(value) ? value : {}),
  [key]: rest.length === 0 ? text : withText(dig(value, key), text, rest),
})

/** Takes records in the order of reading, and hands each run to `emit` once it has ended. */
export function joinRuns(newestFirst: boolean, emit: (record: LogRecord) => void) {
  let last: LogRecord | undefined
  let texts: Array<string> = []

  function end(): void {
    if (last === undefined) return
    const text = (newestFirst ? texts.reverse() : texts).join("")
    emit({ ...last, msg: withText(last.msg, text, ["params", "update", "content", "text"]) })
    ;[last, texts] = [undefined, []]
  }

  function add(record: LogRecord): void {
    const text = textOf(record)
    if (text === undefined || last?.kind !== record.kind || !isSameSpeech(updateOf(last.msg), updateOf(record.msg)))
      end()
    if (text === undefined) return emit(record)
    last = record
    texts.push(text)
  }

  return { add, end }
}
