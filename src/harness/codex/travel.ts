import { dig, digText, isObject, type JsonObject } from "../../domain/json.ts"
import type { RecordFilter, StoreTarget, StoreTravel } from "../StoreTravel.ts"

const events = new Set([
  "task_started",
  "task_complete",
  "turn_aborted",
  "item_completed",
  "token_count",
  "thread_rolled_back",
  "user_message",
  "agent_message",
  "agent_reasoning",
  "agent_reasoning_raw_content",
  "context_compacted",
])

const items =
  /^(message|agent_message|reasoning|(context_)?compaction(_summary)?|\w+_call(_output)?|tool_search_output)$/

/** Codex also sends its own context, such as AGENTS.md, the folder and a goal, in the user's role. */
const spoken = /^(user\.(text|image|audio)|compaction\.summary|shell\.user_command|\w+\.subagent_notification|unknown)$/
const unlabelledContext = /^\s*(# AGENTS\.md instructions|<(\w+_context|user_instructions|skill)\b)/
const labels = "internal_chat_message_metadata_passthrough"

const recordFields = ["timestamp", "ordinal", "type", "payload", "metadata"]
const identityFields = [
  "id",
  "session_id",
  "timestamp",
  "originator",
  "cli_version",
  "account_scoped",
  "history_mode",
  "context_window",
]
const compactionFields = ["message", "window_number", "first_window_id", "previous_window_id", "window_id"]

const pick = (object: JsonObject, keys: ReadonlyArray<string>): JsonObject =>
  Object.fromEntries(keys.map((key) => [key, object[key]]))

/** The entries of a list that runs parallel to the one that was filtered. */
const inStep = (list: unknown, isKept: ReadonlyArray<boolean>): unknown =>
  Array.isArray(list) ? list.filter((_, index) => isKept[index]) : undefined

function spokenPart(message: JsonObject): JsonObject | undefined {
  const { content, [labels]: metadata } = message
  if (!Array.isArray(content)) return message
  const kinds = dig(metadata, "content_item_kinds")
  const isKept = content.map((part, index) => {
    const kind: unknown = Array.isArray(kinds) ? kinds[index] : undefined
    return typeof kind === "string" ? spoken.test(kind) : !unlabelledContext.test(digText(part, "text") ?? "")
  })
  if (isKept.every(Boolean)) return message
  if (!isKept.some(Boolean)) return undefined
  return {
    ...message,
    content: inStep(content, isKept),
    [labels]: isObject(metadata)
      ? {
          ...metadata,
          content_item_kinds: inStep(kinds, isKept),
          content_item_metadata: inStep(metadata.content_item_metadata, isKept),
        }
      : undefined,
  }
}

function keptItem(item: unknown): JsonObject | undefined {
  if (!isObject(item) || !items.test(digText(item, "type") ?? "")) return undefined
  if (item.role === "user") return spokenPart(item)
  return item.role === undefined || item.role === "assistant" ? item : undefined
}

function keptCompaction(payload: JsonObject): JsonObject {
  const history = Array.isArray(payload.replacement_history) ? payload.replacement_history.map(keptItem) : undefined
  const isKept = history?.map((item) => item !== undefined) ?? []
  return {
    ...pick(payload, compactionFields),
    replacement_history: inStep(history, isKept),
    replacement_history_metadata: inStep(payload.replacement_history_metadata, isKept),
  }
}

function keptPayload(type: unknown, payload: JsonObject, { agentSessionId, cwd }: StoreTarget): JsonObject | undefined {
  switch (type) {
    case "session_meta":
      // A `source` that is no plain name marks a subagent, with that role's instructions.
      return payload.id === agentSessionId
        ? { ...pick(payload, identityFields), source: digText(payload, "source"), cwd }
        : undefined
    case "event_msg":
      return events.has(digText(payload, "type") ?? "") ? payload : undefined
    case "response_item":
      return keptItem(payload)
    case "compacted":
      return keptCompaction(payload)
    default:
      return undefined
  }
}

/**
 * Codex indexes a rollout by ordinal and byte offset, and so does each fork of it. A dropped record leaves an empty
 * one and every line keeps its length, so that the index and the forks still fit when the chat comes back.
 */
const isPinned = (record: JsonObject): boolean => typeof record.ordinal === "number"

const emptyRecord = ({ timestamp, ordinal }: JsonObject): JsonObject => ({
  timestamp,
  ordinal,
  type: "event_msg",
  payload: { type: "token_count", info: null },
})

const filter =
  (target: StoreTarget): RecordFilter =>
  (record) => {
    const payload = isObject(record.payload) ? keptPayload(record.type, record.payload, target) : undefined
    if (payload !== undefined) {
      const isUnchanged = payload === record.payload && Object.keys(record).every((key) => recordFields.includes(key))
      return isUnchanged ? record : { ...pick(record, recordFields), payload }
    }
    const kind = [digText(record, "type"), digText(record, "payload", "type"), digText(record, "payload", "role")]
    target.dropped(kind.filter((part) => part !== undefined).join("/") || "untyped")
    return isPinned(record) ? emptyRecord(record) : undefined
  }

export const travel: StoreTravel = {
  label: "codex-rollout",
  homeName: ".codex",
  shelves: [
    { folder: "sessions", depth: 4 },
    { folder: "archived_sessions", depth: 0 },
  ],
  storePath: /^sessions(\/[^/]+){1,5}\.jsonl$/,
  isStoreOf: (fileName, agentSessionId) =>
    fileName.startsWith("rollout-") && fileName.endsWith(`-${agentSessionId}.jsonl`),
  // Its index holds the path.
  destination: (sent, _cwd, earlier) => earlier ?? sent,
  obstacle(first, agentSessionId) {
    if (first.type !== "session_meta") return undefined
    if (dig(first, "payload", "history_base") != null) {
      return "it is a fork of another Codex chat, whose file holds its earlier turns"
    }
    const id = dig(first, "payload", "id")
    return id === undefined || id === agentSessionId ? undefined : "its file belongs to another Codex chat"
  },
  filter,
  isPinned,
}
