// The tags of a capsule: writing them so that no text can forge one, and reading them back.
import type { Step } from "./digest.ts"

const tags = [
  "original-request",
  "later-instructions",
  "said",
  "asked",
  "current-task",
  "said-since",
  "queued-prompts",
  "earlier-summary",
  "written-plan",
  "plan-steps",
  "files-changed",
  "last-commands",
  "still-failing",
  "git-state",
  "left-out",
  "transcript",
  "handoff",
] as const
export type Tag = (typeof tags)[number]

const forged = new RegExp(String.raw`<(?=\s{0,20}/?\s{0,20}(?:${tags.join("|")})(?![\w-]))`, "gi")

/** Quoted text can neither open nor close a section, nor pose as a speaker. */
export const quote = (text: string): string => text.replace(forged, "<\\").replace(/^(?=(?:User|Assistant): )/gm, "\\")

export const section = (tag: Tag, body: string): string => `<${tag}>\n${body}\n</${tag}>`
export const inline = (tag: Tag, body: string): string => `<${tag}>${body}</${tag}>`

export const stepLine = ({ status, text }: Step): string => `- [${status}] ${text}`

/** The parts of an earlier capsule that outlive it. */
export interface Unpacked {
  /** The user's words, oldest first. Text outside the sections, which the user added, comes last. */
  readonly original: string | undefined
  readonly instructions: ReadonlyArray<{ readonly text: string; readonly asked: string | undefined }>
  readonly task: string | undefined
  readonly answers: Unpacked["instructions"]
  readonly queued: Unpacked["instructions"]
  readonly added: string
  readonly summary: string | undefined
  readonly proposal: string | undefined
  readonly plan: ReadonlyArray<Step>
  readonly files: ReadonlyArray<string>
}

/** A chat that began as a handoff has a capsule for its first prompt. Undefined for any other text. */
export function unpack(text: string): Unpacked | undefined {
  if (!text.includes("<handoff>\n") || !text.includes("\n</handoff>")) return undefined
  const bodies = new Map<string, string>()
  // What delivery added: escapes for the agent, and the line that names the checkpoint.
  let added = text.replaceAll("\\@", "@").replace(/^Checkpoint: .* \(attested by the user at \S+\)$/m, "")
  for (const tag of tags) {
    const start = added.indexOf(`<${tag}>\n`)
    const end = added.indexOf(`\n</${tag}>`, start)
    if (start === -1 || end === -1) continue
    bodies.set(tag, added.slice(start + tag.length + 3, end))
    added = added.slice(0, start) + added.slice(end + tag.length + 4)
  }
  const body = (tag: Tag): string | undefined => bodies.get(tag)
  const matches = (tag: Tag, pattern: RegExp): Array<RegExpExecArray> => [...(body(tag) ?? "").matchAll(pattern)]
  const words = (tag: Tag): Unpacked["instructions"] =>
    matches(tag, /^(?:<asked>(.*)<\/asked>)?<said>([^]*?)(?:<\/said>|$(?![^]))/gm).map(([, asked, said = ""]) => ({
      text: said,
      asked,
    }))
  if (body("transcript") === undefined && body("current-task") === undefined) return undefined
  return {
    original: body("original-request"),
    instructions: words("later-instructions"),
    task: body("current-task"),
    answers: words("said-since"),
    queued: words("queued-prompts"),
    added: added.trim(),
    summary: body("earlier-summary"),
    proposal: body("written-plan"),
    plan: matches("plan-steps", /^- \[(\w+)\] (.*)/gm).map(([, status = "", step = ""]) => ({ text: step, status })),
    files: matches("files-changed", /^- (.*)/gm).map(([, path = ""]) => path),
  }
}
