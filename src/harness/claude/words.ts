// Tells the user's words from what Claude Code put around them.
import { listOf, textsOf } from "../../domain/brief/shapes.ts"
import { dig, digText, type JsonObject } from "../../domain/json.ts"

const injected =
  /^[ \t]*<(system-reminder|ide_\w+|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification|teammate-message|[\w-]+-hook)(?: [^>\n]{0,300})?>/gm

function withoutInjected(text: string): string {
  let kept = ""
  let done = 0
  for (const { 1: tag, index } of text.matchAll(injected)) {
    if (index < done) continue
    const end = text.indexOf(`</${tag}>`, index)
    if (end === -1) break
    kept += text.slice(done, index)
    done = end + `</${tag}>`.length
  }
  return (kept + text.slice(done)).trim()
}

/** A slash command as it was typed. One with no arguments counts only if it stands for a prompt, as `/review` does. */
function typedCommand(text: string): string {
  const part = (tag: string): string =>
    text.split(`<command-${tag}>`, 2)[1]?.split(`</command-${tag}>`, 1)[0]?.trim() ?? ""
  const isPrompt = part("args") !== "" || text.startsWith("<command-message>")
  return isPrompt ? `/${part("name").replace(/^\//, "")} ${part("args")}`.trim() : ""
}

export const isInterruption = (text: string): boolean => text.startsWith("[Request interrupted by user")

export function wordsIn(content: unknown): string {
  const texts = textsOf(content)
    .map(withoutInjected)
    .map((text) => (/^<command-(?:name|message)>/.test(text) ? typedCommand(text) : text))
    .filter((text) => text !== "" && !isInterruption(text))
  const hasImage = listOf(content).some((block) => dig(block, "type") === "image")
  return [...texts, ...(hasImage ? ["[image]"] : [])].join("\n\n")
}

const isFromPerson = (holder: unknown): boolean =>
  dig(holder, "isMeta") !== true && (digText(holder, "origin", "kind") ?? "human") === "human"

const summaryLead = "This session is being continued from a previous conversation"

export function summaryIn(row: JsonObject): string | undefined {
  const texts = textsOf(dig(row, "message", "content"))
  return row.isCompactSummary === true || texts[0]?.startsWith(summaryLead) ? texts.join("\n\n") : undefined
}

/** What the user typed in this row, if anything. A message sent while the agent works is stored as an attachment. */
export function promptIn(row: JsonObject): string | undefined {
  if (row.isSidechain === true) return undefined
  const { attachment } = row
  if (dig(attachment, "type") === "queued_command") {
    const isTyped = (digText(attachment, "commandMode") ?? "prompt") === "prompt" && isFromPerson(attachment)
    return (isTyped && wordsIn(dig(attachment, "prompt"))) || undefined
  }
  if (row.type !== "user" || row.rowSource === "harness" || !isFromPerson(row)) return undefined
  return (summaryIn(row) === undefined && wordsIn(dig(row, "message", "content"))) || undefined
}
