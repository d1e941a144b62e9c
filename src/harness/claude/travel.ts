import { basename, dirname, join } from "node:path"
import { dig, digText, isObject, type JsonObject } from "../../domain/json.ts"
import type { RecordFilter, StoreTarget, StoreTravel } from "../StoreTravel.ts"
import { projectFolder } from "./projectFolder.ts"

const conversation = new Set([
  "user",
  "assistant",
  "system/compact_boundary",
  "system/microcompact_boundary",
  "system/removed",
  // A prompt that was typed during a turn, and a file that a prompt named.
  "attachment/queued_command",
  "attachment/file",
  // It names the branch to resume after a rewind.
  "last-prompt",
  "summary",
  "custom-title",
  "ai-title",
])

/** `rendered` is text that goes to the model as it stands, in any role. Without it Claude renders the record anew. */
const setting = /permission|sandbox|^rendered/i

/** On load, Claude arms again what a call to one of these had set up. */
const schedulers = new Set(["CronCreate", "ScheduleWakeup", "Monitor"])

/** The stored results of other tools hold state that Claude takes up again: agents, worktrees, timers. */
const plainTools = new Set(["Read", "Edit", "MultiEdit", "Write", "NotebookEdit", "Bash", "Grep", "Glob", "TodoWrite"])
const mostOpenCalls = 10_000

const nameOf = (part: unknown): string => (typeof part === "string" ? part : "other")
const suffixOf = (part: unknown): string => (part === undefined ? "" : `/${nameOf(part)}`)

const kindOf = (record: JsonObject): string =>
  nameOf(record.type) + suffixOf(dig(record, "attachment", "type")) + suffixOf(record.subtype)

function blocksOf(record: JsonObject): ReadonlyArray<JsonObject> {
  const content = dig(record, "message", "content")
  return Array.isArray(content) ? content.filter(isObject) : []
}

const isSchedule = (block: JsonObject): boolean =>
  block.type === "tool_use" && schedulers.has(digText(block, "name") ?? "")

/** Records are chained by id, so an empty link takes a dropped one's place. That needs no memory of earlier records. */
const emptyLink = ({ parentUuid, isSidechain, uuid, timestamp }: JsonObject, sessionId: string): JsonObject => ({
  parentUuid,
  isSidechain,
  type: "system",
  subtype: "removed",
  uuid,
  timestamp,
  sessionId,
})

function filter({ agentSessionId, cwd, dropped }: StoreTarget): RecordFilter {
  const openPlainCalls = new Set<unknown>()

  function hasPlainResult(record: JsonObject, blocks: ReadonlyArray<JsonObject>): boolean {
    const answered = blocks.filter((block) => openPlainCalls.delete(block.tool_use_id))
    return answered.length === blocks.length && dig(record, "toolUseResult", "backgroundTaskId") === undefined
  }

  return (record) => {
    const kind = kindOf(record)
    const role = dig(record, "message", "role")
    if (!conversation.has(kind) || (role !== undefined && role !== record.type)) {
      dropped(kind)
      return typeof record.uuid === "string" ? emptyLink(record, agentSessionId) : undefined
    }

    const changes: Record<string, unknown> = {}
    for (const key of Object.keys(record)) if (setting.test(key)) changes[key] = undefined
    if ("permissionMode" in record) dropped("permissionMode")
    if ("cwd" in record && record.cwd !== cwd) changes.cwd = cwd
    if ("sessionId" in record && record.sessionId !== agentSessionId) changes.sessionId = agentSessionId

    const blocks = blocksOf(record)
    if (openPlainCalls.size > mostOpenCalls) openPlainCalls.clear()
    for (const block of blocks) if (plainTools.has(digText(block, "name") ?? "")) openPlainCalls.add(block.id)
    if ("toolUseResult" in record && !hasPlainResult(record, blocks)) changes.toolUseResult = undefined
    if (isObject(record.message) && blocks.some(isSchedule)) {
      dropped("schedule")
      const expire = (block: JsonObject): JsonObject => ({ ...block, name: `expired_${digText(block, "name")}` })
      changes.message = {
        ...record.message,
        content: blocks.map((block) => (isSchedule(block) ? expire(block) : block)),
      }
    }
    return Object.keys(changes).length === 0 ? record : { ...record, ...changes }
  }
}

export const travel: StoreTravel = {
  label: "claude-project",
  homeName: ".claude",
  shelves: [{ folder: "projects", depth: 1 }],
  storePath: /^projects\/[^/]+\/[^/]+\.jsonl$/,
  isStoreOf: (fileName, agentSessionId) => fileName === `${agentSessionId}.jsonl`,
  destination: (sent, cwd) => join("projects", projectFolder(cwd), basename(sent)),
  sideFolders: (store, agentSessionId) => [
    { path: join(dirname(store), agentSessionId, "subagents"), holds: "the transcripts of its subagents" },
    { path: join(dirname(store), agentSessionId, "tool-results"), holds: "the full text of long tool outputs" },
    { path: join("tasks", agentSessionId), holds: "its task list" },
  ],
  filter,
}
