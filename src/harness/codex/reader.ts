// Reads Codex's rollouts. A line's first bytes name its kind, and so decide whether it is parsed at all.
// A line in any other layout than the known one is parsed.
import type { Digester } from "../../domain/brief/Digester.ts"
import { dig, digText, type JsonObject } from "../../domain/json.ts"
import type { BackwardReader, Base, StoreReader } from "../StoreReader.ts"
import { parseRecord } from "../storeFilter.ts"
import { Tools } from "./tools.ts"
import { cwdIn, payloadOf, type Utterance, utteranceIn } from "./words.ts"

const headBytes = 400
const plainFields = String.raw`(?:"\w+":(?:"[^"\\]*"|\w+),)*`
const layout = new RegExp(
  String.raw`^\{"timestamp":"[^"]*",(?:"ordinal":\d+,)?"type":"(\w+)","payload":\{(?:"type":"(\w+)"(?:,${plainFields}"item":\{"type":"(\w+)")?)?`,
)
const field = (name: string): RegExp => new RegExp(`"${name}":"([\\w.-]+)"`)
const roleField = field("role")
const nameField = field("name")
const callField = field("call_id")
const replyStart = /"(?:text|message)":"/
const textEnd = Buffer.from('"}')
const alwaysParsed = new Set(["session_meta", "UserMessage", "user_message", "thread_rolled_back", "Plan"])
const mostTwins = 200

function baseIn(record: JsonObject): Base | undefined {
  const base = dig(record, "payload", "history_base")
  const agentSessionId = digText(base, "thread_id")
  const bytes = dig(base, "end_byte_offset")
  return agentSessionId !== undefined && typeof bytes === "number" ? { agentSessionId, bytes } : undefined
}

function backwards(digester: Digester): BackwardReader {
  const tools = new Tools(digester)
  /** Items are read only until a role's first event shows that this rollout has events. */
  const hasEvents = { user: false, assistant: false }
  const toldAsItems: Array<string> = []
  /** Prompts still to pass that the user took back, with all that followed them. */
  let rolledBack = 0
  let base: Base | undefined

  function say({ role, text, isEvent }: Utterance): void {
    if (hasEvents[role] && !isEvent) return
    hasEvents[role] ||= isEvent
    const twin = isEvent ? toldAsItems.indexOf(role + text) : -1
    if (twin !== -1) return void toldAsItems.splice(twin, 1)
    if (!isEvent && toldAsItems.length < mostTwins && text.length < 100_000) toldAsItems.push(role + text)
    if (rolledBack > 0) rolledBack -= role === "user" ? 1 : 0
    else if (role === "user") digester.prompt(text)
    else digester.reply(text)
  }

  function parse(line: Buffer): void {
    const record = parseRecord(line)
    if (record === undefined) return
    const payload = payloadOf(record)
    const utterance = utteranceIn(record)
    if (utterance !== undefined) return say(utterance)
    if (record.type === "session_meta") base = baseIn(record)
    if (payload.type === "thread_rolled_back" && typeof payload.num_turns === "number") rolledBack += payload.num_turns
    if (rolledBack > 0) return
    switch (digText(payload, "type") ?? record.type) {
      case "turn_context":
        return digester.usedModel(digText(payload, "model"))
      case "compacted":
        return digester.summarized(digText(payload, "message") ?? "")
      case "item_completed":
        return tools.item(payload.item)
      case "function_call":
      case "custom_tool_call":
      case "local_shell_call":
        return tools.call(payload)
      case "function_call_output":
      case "custom_tool_call_output":
        return tools.hold(digText(payload, "call_id") ?? "", record)
      case "turn_aborted":
        return digester.interrupted()
      case "error":
        return digester.failed(digText(payload, "message") ?? "no reason given")
      case "task_complete":
      case "turn_complete": {
        const error = digText(payload, "error", "message")
        if (error !== undefined) digester.failed(error)
      }
    }
  }

  /** Whether the line's first bytes were enough. */
  function skim(line: Buffer): boolean {
    const head = line.toString("latin1", 0, headBytes)
    // The last lines say how the chat ended, and one of them may be torn.
    const found = rolledBack > 0 || !digester.hasBegun ? null : layout.exec(head)
    if (found === null) return false
    const kind = found[3] ?? found[2] ?? found[1] ?? ""
    switch (kind) {
      case "response_item":
      case "event_msg":
      case "item_completed":
        return false
      case "turn_context":
        return !digester.needsModel
      case "compacted":
        return !digester.needsSummary
      case "CommandExecution":
        return !digester.needsCommands
      case "FileChange":
        return !digester.needsFile()
      case "message": {
        const role = roleField.exec(head)?.[1]
        return role === "user" || role === "assistant" ? hasEvents[role] : role !== undefined
      }
      case "AgentMessage":
      case "agent_message": {
        const start = replyStart.exec(head)
        if (digester.needsReplies || start === null || !hasEvents.assistant) return false
        digester.countReply(Math.max(0, line.lastIndexOf(textEnd) - start.index - start[0].length))
        return true
      }
      case "function_call_output":
      case "custom_tool_call_output": {
        const id = callField.exec(head)?.[1]
        if (id !== undefined) tools.hold(id, line)
        return id !== undefined
      }
      case "function_call":
      case "custom_tool_call":
      case "local_shell_call": {
        const name = nameField.exec(head)?.[1]
        if (name === undefined || tools.mayTell(name, (word) => line.includes(word))) return false
        tools.outputs.remove((callField.exec(head) ?? callField.exec(line.toString("latin1", line.length - 100)))?.[1])
        return true
      }
      default:
        return !alwaysParsed.has(kind)
    }
  }

  return {
    line: (line) => (skim(line) ? undefined : parse(line)),
    release: () => tools.outputs.copyLines(),
    end: () => base,
  }
}

export const reader: StoreReader = {
  idOf: (path) =>
    /^sessions\/(?:.*\/)?rollout-[^/]*([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$/.exec(path)?.[1],
  opening(record) {
    const utterance = utteranceIn(record)
    return {
      cwd: cwdIn(record),
      prompt: utterance?.role === "user" ? utterance.text : undefined,
      isSubagents: dig(record, "payload", "source", "subagent") !== undefined,
      base: baseIn(record),
    }
  },
  backwards,
  program: /^codex/,
}
