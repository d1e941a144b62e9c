// What Claude Code's tool calls say about the work.
import { noResult, outcomeOf } from "../../domain/brief/commands.ts"
import type { Digester } from "../../domain/brief/Digester.ts"
import { listOf, stepsOf, textsOf } from "../../domain/brief/shapes.ts"
import { dig, digText, isObject } from "../../domain/json.ts"

export interface ToolResult {
  readonly block: unknown
  /** The row's `toolUseResult`. */
  readonly details: unknown
}

const editors = new Set(["Edit", "MultiEdit", "Write", "NotebookEdit"])
const planners = new Set(["TodoWrite", "TaskCreate", "TaskUpdate"])

/** Whether a call could still add to the digest. `path` is the file that it names, where that is known. */
export function mayTell(digester: Digester, name: string, path: string | undefined): boolean {
  if (editors.has(name)) return digester.needsFile(path)
  if (planners.has(name)) return digester.needsPlan
  return name === "Bash" ? digester.needsCommands : name === "AskUserQuestion" || name === "ExitPlanMode"
}

const textOf = (block: unknown): string => textsOf(dig(block, "content")).join("\n")
const isRefusal = (text: string): boolean =>
  /^(?:The user doesn't want|<tool_use_error>|Permission (?:to|for) )/.test(text)

/** The reason that the user gave for refusing a call. */
export function refusalIn(block: unknown): string | undefined {
  const text = dig(block, "is_error") === true ? textOf(block) : ""
  return isRefusal(text) ? /the user said:\s*([^]+)/.exec(text)?.[1]?.trim() : undefined
}

function tellCommand(digester: Digester, command: string, result: ToolResult | undefined): void {
  const hasFailed = dig(result?.block, "is_error") === true
  const text = hasFailed ? textOf(result?.block) : ""
  const [lead = "", exitCode] = /^(?:Error: )?Exit code (\d+)\s*/.exec(text) ?? []
  const isUnsettled = result === undefined || isRefusal(text) || dig(result.details, "backgroundTaskId") !== undefined
  const outcome = isUnsettled ? noResult : outcomeOf(exitCode && Number(exitCode), hasFailed)
  digester.ran({ command, outcome, output: text.slice(lead.length) })
}

function tellAnswers(digester: Digester, { block, details }: ToolResult): void {
  const answers = dig(details, "answers")
  if (!isObject(answers)) return digester.decision(textOf(block))
  for (const [question, answer] of Object.entries(answers).reverse()) {
    if (typeof answer === "string") digester.decision(answer, question)
  }
}

export function tellCall(digester: Digester, call: unknown, resultOf: () => ToolResult | undefined): void {
  const name = digText(call, "name") ?? ""
  const input = (key: string): string | undefined => digText(call, "input", key)
  const path = input("file_path") ?? input("notebook_path")
  if (!mayTell(digester, name, path)) return
  const result = resultOf()
  if (name === "Bash") return tellCommand(digester, input("command") ?? "", result)
  if (dig(result?.block, "is_error") === true) return

  if (editors.has(name)) digester.changed(path ?? "")
  else if (name === "TodoWrite") digester.planned(stepsOf(listOf(call, "input", "todos"), "content"))
  else if (name === "ExitPlanMode") digester.proposed(digText(result?.details, "plan") ?? input("plan") ?? "")
  else if (name === "AskUserQuestion") return result && tellAnswers(digester, result)
  else {
    const isCreated = name === "TaskCreate"
    const id = isCreated
      ? (digText(result?.details, "task", "id") ?? /#(\w+)/.exec(textOf(result?.block))?.[1] ?? digText(call, "id"))
      : input("taskId")
    if (id !== undefined) digester.task(id, { text: input("subject"), status: input("status") }, isCreated)
  }
}
