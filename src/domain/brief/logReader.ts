// Tells a digester the records of an acpmux log, newest first.
import * as Schema from "effect/Schema"
import { chunkText, updateOf } from "../content.ts"
import type { KindFilter, LogRecord } from "../events.ts"
import { dig, digText, type JsonObject } from "../json.ts"
import { noResult, outcomeOf } from "./commands.ts"
import type { Digester } from "./Digester.ts"
import { Adoption } from "./digest.ts"
import { secretReach } from "./excerpt.ts"
import { commandLine, listOf, stepsOf } from "./shapes.ts"

const fromAgent = new Set(["agent_message_chunk", "tool_call", "tool_call_update", "plan"])
const fromMux = new Set(["user_message", "turn_result", "adopted"])

export const conversationKinds: KindFilter = ({ dir, kind }) =>
  dir === "mux" ? fromMux.has(kind) : dir === "in" && fromAgent.has(kind)

export const isAdoption = Schema.is(Adoption)

/** A tool call as its updates describe it. The newest value of each field holds. */
interface Call {
  kind?: string | undefined
  title?: string | undefined
  status?: string | undefined
  command?: string | undefined
  exitCode?: unknown
  output?: string | undefined
  streamed: string
  readonly paths: Set<string>
}

const changingKinds = new Set(["edit", "delete", "move"])
const mostOpenCalls = 1000

function outputOf(update: unknown): string | undefined {
  const raw = dig(update, "rawOutput")
  const texts = ["formatted_output", "output", "stdout", "stderr"].flatMap((key) => digText(raw, key) ?? [])
  const shown = listOf(update, "content").flatMap((item) => digText(item, "content", "text") ?? [])
  return digText(raw) || texts.join("\n") || shown.join("\n") || undefined
}

function merge(call: Call, update: unknown): void {
  const status = digText(update, "status")
  call.kind ??= digText(update, "kind")
  call.title ??= digText(update, "title")
  call.command ??= commandLine(dig(update, "rawInput", "command") ?? dig(update, "rawInput", "cmd"))
  call.exitCode ??= dig(update, "_meta", "terminal_exit", "exit_code") ?? dig(update, "rawOutput", "exit_code")
  if (status === "failed" || status === "completed") call.output ??= outputOf(update)?.slice(-2 * secretReach)
  call.status ??= status
  if (call.streamed.length < 2 * secretReach) {
    const meta = dig(update, "_meta")
    const data = digText(meta, "terminal_output_delta", "data") ?? digText(meta, "terminal_output", "data") ?? ""
    call.streamed = data + call.streamed
  }
  for (const item of [...listOf(update, "locations"), ...listOf(update, "content")]) {
    call.paths.add(digText(item, "path") ?? "")
  }
}

function tellCall(digester: Digester, call: Call): void {
  const { kind = "", status, command = call.title, exitCode, output, streamed, paths } = call
  if (changingKinds.has(kind) && status === "completed") for (const path of paths) digester.changed(path)
  if (kind !== "execute" || command === undefined) return
  const hasEnded = status === "completed" || status === "failed"
  const outcome = hasEnded ? outcomeOf(exitCode, status === "failed") : noResult
  digester.ran({ command, outcome, output: streamed || output })
}

function tellResult(digester: Digester, msg: JsonObject): void {
  const error =
    digText(msg, "errorText") ?? digText(msg, "error") ?? digText(msg, "error", "message") ?? "no reason given"
  const stopReason = digText(msg, "stopReason") ?? "end_turn"
  if (msg.detail === "outcome_unknown") digester.stopped("was cut off by a restart, so its last turn may be half done")
  // The rest of that message is advice for the user, which the next agent must not follow.
  else if (msg.detail === "agent.usage_limit") digester.failed(error.replace(/^.*? usage limit: |\n[^]*/g, ""), true)
  else if (msg.status === "failed") digester.failed(error)
  else if (msg.status === "cancelled") digester.interrupted()
  else
    digester.stopped(stopReason === "end_turn" ? "had finished its turn" : `stopped early: ${stopReason.slice(0, 40)}`)
}

/** `exceptTurn` is a turn whose prompt is about to be sent, and so is not history yet. */
export function logReader(
  digester: Digester,
  isFromSubagent: (update: unknown) => boolean,
  exceptTurn?: string,
): (record: LogRecord) => void {
  const calls = new Map<string, Call>()
  let runsOn = false

  return ({ kind, msg, seq }) => {
    if (kind === "turn_result") return tellResult(digester, msg)
    if (kind === "adopted") return isAdoption(msg) ? digester.addOlder(msg.digest, seq) : undefined
    if (kind === "user_message") {
      if (exceptTurn === undefined || msg.turnId !== exceptTurn) digester.prompt(digText(msg, "text") ?? "", seq)
      return
    }
    const update = updateOf(msg)
    const isSubagents = isFromSubagent(update)
    if (kind === "agent_message_chunk") {
      if (!isSubagents) digester.chunk(chunkText(msg), seq, runsOn)
      runsOn = true
    } else if (kind === "plan") {
      if (!isSubagents) digester.planned(stepsOf(listOf(update, "entries"), "content"))
    } else {
      const id = digText(update, "toolCallId") ?? ""
      const call = calls.get(id) ?? { streamed: "", paths: new Set() }
      merge(call, update)
      digester.usedTool()
      if (kind === "tool_call") {
        runsOn = false
        calls.delete(id)
        tellCall(digester, call)
      } else if (calls.size < mostOpenCalls) calls.set(id, call)
    }
  }
}
