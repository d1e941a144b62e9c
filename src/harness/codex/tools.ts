// What Codex's tool calls say about the work: today's completed items, and the raw calls of older rollouts.
import * as Either from "effect/Either"
import { noResult, outcomeOf } from "../../domain/brief/commands.ts"
import type { Digester } from "../../domain/brief/Digester.ts"
import type { Run, Step } from "../../domain/brief/digest.ts"
import { commandLine, listOf, stepsOf, textsOf } from "../../domain/brief/shapes.ts"
import { dig, digText, isObject, type JsonObject, parseJson } from "../../domain/json.ts"
import { WaitingResults } from "../WaitingResults.ts"
import { payloadOf } from "./words.ts"

const parsed = (text: string | undefined): unknown =>
  text?.startsWith("{") ? Either.getOrUndefined(parseJson(text)) : undefined

const literal = String.raw`"(?:\\.|[^"\\\n]){0,4000}"|'(?:\\.|[^'\\\n]){0,4000}'|\x60(?:\\.|[^\x60\\]){0,4000}\x60`
const planField = new RegExp(String.raw`\b(step|status)["']?\s*:\s*(${literal})|${literal}(?!\s*:)`, "g")

function stepsInSource(source: string): Array<Step> {
  const fields: Record<"step" | "status", Array<string>> = { step: [], status: [] }
  for (const [, name, value = ""] of source.replace(/["'](step|status)["'](?=\s*:)/g, "$1").matchAll(planField)) {
    const inner = value.slice(1, -1)
    const text = digText(Either.getOrUndefined(parseJson(`"${inner}"`))) ?? inner.replace(/\\(.)/g, "$1")
    if (name === "step" || name === "status") fields[name].push(text)
  }
  return fields.step.map((text, index) => ({ text, status: fields.status[index] ?? "pending" }))
}

/** The last plan in a script, which is JavaScript and is never run. It may be in a variable set before the call. */
const planInScript = (script: string): Array<Step> =>
  script
    .split("update_plan(")
    .map(stepsInSource)
    .findLast((steps) => steps.length > 0) ?? []

interface Output {
  readonly text: string
  readonly exitCode: number | undefined
  /** The command is still running, and is polled under this id. */
  readonly session: string | undefined
}

/** An output is JSON with the exit code beside it, or text with a few header lines. */
function outputOf(payload: JsonObject): Output {
  const raw = textsOf(dig(payload, "output", "content") ?? payload.output).join("")
  const json = parsed(raw)
  const exitCode = dig(json, "metadata", "exit_code")
  if (typeof exitCode === "number") return { text: digText(json, "output") ?? "", exitCode, session: undefined }
  const header = /^(?:.*\n){0,8}?Output:\n?/.exec(raw.slice(0, 600))?.[0] ?? ""
  const code = /^(?:Exit code:|Process exited with code) (-?\d+)/m.exec(header)?.[1]
  const session = /^Process running with session ID (\d+)/m.exec(header)?.[1]
  return { text: raw.slice(header.length), exitCode: code === undefined ? undefined : Number(code), session }
}

const shells = new Set(["shell", "shell_command", "exec_command", "container.exec", "local_shell", "write_stdin"])
const patchedFile = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)/gm
const mostOpenCalls = 256

function remember<A>(open: Map<string, A>, id: string, value: A): void {
  if (open.size === mostOpenCalls) open.delete(open.keys().next().value ?? "")
  open.set(id, value)
}

export class Tools {
  readonly outputs = new WaitingResults()
  private readonly digester: Digester
  /** Calls that a completed item has told already. */
  private readonly told = new Map<string, true>()
  /** How each polled command ended. */
  private readonly endings = new Map<string, Output>()

  constructor(digester: Digester) {
    this.digester = digester
  }

  /** Whether a call could still add to the digest, by its name and a search of its text. */
  mayTell(name: string, mentions: (word: string) => boolean): boolean {
    const { digester } = this
    if (name === "update_plan" || name === "exec") return digester.needsPlan && mentions("update_plan")
    if (name === "request_user_input") return true
    if (shells.has(name) && digester.needsCommands) return true
    return (name === "apply_patch" || shells.has(name)) && digester.needsFile() && mentions("*** Begin Patch")
  }

  hold(id: string, output: Buffer | JsonObject): void {
    this.digester.usedTool()
    this.outputs.add(id, output)
  }

  item(item: unknown): void {
    const { digester } = this
    const type = digText(item, "type")
    const status = digText(item, "status")
    if (type === "Plan") digester.proposed(digText(item, "text") ?? "")
    if (type !== "CommandExecution" && type !== "FileChange") return
    digester.usedTool()
    remember(this.told, digText(item, "id") ?? "", true)
    const changes = dig(item, "changes")
    if (type === "CommandExecution") {
      digester.ran({
        command: commandLine(dig(item, "command")) ?? "",
        outcome: status === "declined" ? noResult : outcomeOf(dig(item, "exit_code"), status === "failed"),
        output: digText(item, "aggregated_output") ?? digText(item, "stderr"),
      })
    } else if (isObject(changes) && status !== "failed" && status !== "declined") {
      for (const [path, change] of Object.entries(changes)) {
        for (const each of [digText(change, "move_path") ?? "", path]) digester.changed(each)
      }
    }
  }

  call(call: JsonObject): void {
    const { digester } = this
    const id = digText(call, "call_id") ?? ""
    const name = digText(call, "name") ?? "local_shell"
    const input = digText(call, "input") ?? ""
    const args = parsed(digText(call, "arguments")) ?? call.action
    const result = this.outputs.remove(id)
    digester.usedTool()
    if (this.told.delete(id)) return
    const read = (): Output | undefined => {
      const record = result()
      return record && outputOf(payloadOf(record))
    }
    const command = commandLine(dig(args, "command") ?? dig(args, "cmd"))
    const patch = name === "apply_patch" ? (digText(args, "input") ?? input) : command

    if (name === "update_plan") digester.planned(stepsOf(listOf(args, "plan"), "step"))
    else if (name === "exec") {
      const steps = digester.needsPlan && input.includes("update_plan(") ? planInScript(input) : []
      if (steps.length > 0) digester.planned(steps)
    } else if (name === "request_user_input") this.answers(listOf(args, "questions"), parsed(read()?.text))
    else if (name === "write_stdin") {
      const output = read()
      if (output?.exitCode !== undefined) remember(this.endings, JSON.stringify(dig(args, "session_id")), output)
    } else if (patch?.includes("*** Begin Patch")) this.patch(patch, read)
    else if (shells.has(name) && command !== undefined) digester.ran({ command, ...this.ending(read()) })
  }

  private patch(patch: string, read: () => Output | undefined): void {
    const paths = [...patch.matchAll(patchedFile)].map(([, path = ""]) => path.trim())
    if (!paths.some((path) => this.digester.needsFile(path))) return
    const { exitCode = 0, text = "" } = read() ?? {}
    if (exitCode !== 0 || /^.{0,40}(?:failed|rejected|aborted)/i.test(text)) return
    for (const path of paths) this.digester.changed(path)
  }

  private ending(first: Output | undefined): Omit<Run, "command"> {
    const polled = this.endings.get(first?.session ?? "")
    this.endings.delete(first?.session ?? "")
    const exitCode = (polled ?? first)?.exitCode
    if (exitCode === undefined) return { outcome: noResult }
    return { outcome: outcomeOf(exitCode, false), output: polled?.text || first?.text }
  }

  private answers(questions: ReadonlyArray<unknown>, output: unknown): void {
    for (const question of questions.toReversed()) {
      const chosen = listOf(output, "answers", digText(question, "id") ?? "", "answers").flatMap(textsOf)
      if (chosen.length > 0) this.digester.decision(chosen.join("; "), digText(question, "question"))
    }
  }
}
