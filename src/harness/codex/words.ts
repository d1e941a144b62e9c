// Tells the user's words from the context that Codex sends in the user's name.
import { listOf, textsOf } from "../../domain/brief/shapes.ts"
import { dig, digText, isObject, type JsonObject } from "../../domain/json.ts"

/** The first rollouts had no envelope: each line was a response item. */
export const payloadOf = (record: JsonObject): JsonObject => (isObject(record.payload) ? record.payload : record)

const injectedText =
  /^(?:# AGENTS\.md instructions|Warning: (?:apply_patch|The maximum)|You were originally given instructions|Another language model started)/
const injectedEventTag =
  /^(?:environment_context|subagent_notification|user_(?:action|instructions|shell_command)|turn_aborted|skill|INSTRUCTIONS)$/

/** Codex keeps adding wrappers, so among the model's items any `<snake_case>` is one. An event may be the user's own XML. */
function isInjected(text: string, isEvent: boolean): boolean {
  const tag = /^<(\w{1,60})[ >]/.exec(text)?.[1]
  if (tag === undefined || !text.endsWith(`</${tag}>`)) return injectedText.test(text)
  return isEvent ? injectedEventTag.test(tag) : tag.includes("_") || injectedEventTag.test(tag)
}

const requestHeading = "## My request for Codex:"

/** An editor puts its open tabs and its selection before the request. */
function typed(text: string): string {
  const start = /^# (?:Context from my IDE|Files mentioned)/.test(text) ? text.indexOf(requestHeading) : -1
  return start === -1 ? text : text.slice(start + requestHeading.length).trim()
}

export interface Utterance {
  readonly role: "user" | "assistant"
  readonly text: string
  /** Later rollouts hold each message twice: as an event for the screen, and as an item for the model. */
  readonly isEvent: boolean
}

function fromUser(texts: ReadonlyArray<string>, isEvent: boolean): Utterance | undefined {
  const own = texts.map((text) => text.trim()).filter((text) => text !== "" && !isInjected(text, isEvent))
  return own.length === 0 ? undefined : { role: "user", text: own.map(typed).join("\n\n"), isEvent }
}

const fromAgent = (content: unknown, isEvent: boolean): Utterance => ({
  role: "assistant",
  text: textsOf(content).join(""),
  isEvent,
})

export function utteranceIn(record: JsonObject): Utterance | undefined {
  const payload = payloadOf(record)
  const { item, content } = payload
  switch (payload.type === "item_completed" ? digText(item, "type") : payload.type) {
    case "UserMessage":
      return fromUser(textsOf(dig(item, "content")), true)
    case "user_message":
      return (payload.kind ?? "plain") === "plain" ? fromUser(textsOf(payload.message), true) : undefined
    case "AgentMessage":
      return fromAgent(dig(item, "content"), true)
    case "agent_message":
      return record.type === "event_msg" ? fromAgent(payload.message, true) : undefined
    case "message": {
      if (dig(record, "metadata", "compaction_output") === true) return undefined
      if (payload.role === "assistant") return fromAgent(content, false)
      const kinds = listOf(payload, "internal_chat_message_metadata_passthrough", "content_item_kinds")
      const isTyped = kinds.length === 0 || kinds.some((kind) => digText(kind)?.startsWith("user."))
      return payload.role === "user" && isTyped ? fromUser(textsOf(content), false) : undefined
    }
    default:
      return undefined
  }
}

export function cwdIn(record: JsonObject): string | undefined {
  const { cwd, content } = payloadOf(record)
  const context = textsOf(content).find((text) => text.startsWith("<environment_context>")) ?? ""
  return digText(cwd) ?? /(?:<cwd>|Current working directory: )([^<\n]+)/.exec(context)?.[1]
}
