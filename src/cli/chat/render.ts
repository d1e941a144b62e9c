// Turns a chat's records into readable text. All that an agent or another client wrote is sanitised here.
import { isDeepStrictEqual } from "node:util"
import { chunkText, updateOf } from "../../domain/content.ts"
import type { Event } from "../../domain/events.ts"
import { dig, digText } from "../../domain/json.ts"
import { abbreviate, plural } from "../../domain/text.ts"
import { oneLine, paint, paintError, type Style, sanitize } from "../support/output.ts"
import { wrap } from "../support/wrap.ts"

/** What a view of a chat asks the daemon for. */
export const shownKinds = [
  "transcript",
  "resume_failed",
  "setting_failed",
  "stderr",
  "transferred",
  "adopted",
  "remote_floor_cancel",
]

export interface Screen {
  readonly reply: (text: string) => void
  /** Whole lines: tool calls, plans and notices. */
  readonly aside: (text: string) => void
  readonly paint: (style: Style, text: string) => string
  /** Where the asides end up. */
  readonly stream: () => NodeJS.WriteStream
}

const toStdout = (text: string): void => void process.stdout.write(text)

/** The reply is the result, and the rest is progress. */
export const replyScreen: Screen = {
  reply: toStdout,
  aside: (text) => process.stderr.write(text),
  paint: paintError,
  stream: () => process.stderr,
}
export const wholeScreen: Screen = { reply: toStdout, aside: toStdout, paint, stream: () => process.stdout }

export interface Renderer {
  readonly render: (events: Iterable<Event>) => void
  readonly note: (text: string, style?: Style) => void
  readonly endLine: () => void
}

const stepMarks: Readonly<Record<string, string>> = { completed: "[x]", in_progress: "[>]" }

function planText(entries: unknown): string {
  const steps = (Array.isArray(entries) ? entries : []).map(
    (step) => `  ${stepMarks[digText(step, "status") ?? ""] ?? "[ ]"} ${oneLine(digText(step, "content") ?? "")}`,
  )
  return ["Plan:", ...steps].join("\n")
}

/** With `isTranscript`, prompts and the failures of turns are shown too. */
export function makeRenderer(screen: Screen, name: string, isTranscript: boolean): Renderer {
  const toolTitles = new Map<unknown, { readonly title: string; readonly isShown: boolean }>()
  let unwritten = ""
  let isMidLine = false
  let isThinking = false
  let lastPlan = ""

  function flush(): void {
    if (unwritten === "") return
    isMidLine = !unwritten.endsWith("\n")
    screen.reply(sanitize(unwritten))
    unwritten = ""
  }
  function endLine(): void {
    flush()
    if (isMidLine) screen.reply("\n")
    isMidLine = false
  }
  function quote(text: string, style: Style = "dim"): void {
    endLine()
    const lines = sanitize(text).split("\n")
    screen.aside(`${lines.map((line) => (line === "" ? "" : screen.paint(style, line))).join("\n")}\n`)
  }
  const note = (text: string, style?: Style): void => quote(wrap(text, screen.stream()), style)

  function showTool(update: unknown): void {
    const id = dig(update, "toolCallId")
    const status = digText(update, "status")
    const known = toolTitles.get(id)
    const title = abbreviate(digText(update, "title") ?? known?.title ?? "a tool", 160)
    // Announced while its input still streams, a call has only a stand-in title.
    const isShown = status !== "pending" || !isDeepStrictEqual(dig(update, "rawInput"), {})
    if (status === "failed") quote(`✗ ${title}`, "red")
    else if (isShown && (title !== known?.title || !known.isShown)) quote(`• ${title}`, "cyan")
    if (status === "completed" || status === "failed") toolTitles.delete(id)
    else toolTitles.set(id, { title, isShown })
  }

  function showUpdate({ kind, msg }: Event): void {
    if (kind === "agent_message_chunk") unwritten += chunkText(msg)
    else if (kind === "agent_thought_chunk" && !isThinking) note("(thinking)")
    else if (kind === "tool_call" || kind === "tool_call_update") showTool(updateOf(msg))
    else if (kind === "plan" && planText(dig(updateOf(msg), "entries")) !== lastPlan) {
      lastPlan = planText(dig(updateOf(msg), "entries"))
      quote(lastPlan)
    }
    isThinking = kind === "agent_thought_chunk"
  }

  function showRecord({ kind, msg }: Event): void {
    const text = (key: string): string => digText(msg, key) ?? ""
    switch (kind) {
      case "user_message":
        return isTranscript ? quote(`\n${text("text").replace(/^/gm, "> ")}`, "bold") : undefined
      case "turn_result":
        if (msg.status === "cancelled") return note("(cancelled)")
        if (msg.status === "failed")
          return isTranscript ? note(`The turn failed: ${text("errorText")}`, "red") : endLine()
        return text("stopReason") === "end_turn"
          ? endLine()
          : note(`The agent stopped: ${text("stopReason")}`, "yellow")
      case "prompt_refused":
        return isTranscript ? note(`A queued prompt was refused: ${text("error")}`, "red") : undefined
      case "queue_paused": {
        const held = plural(Array.isArray(msg.held) ? msg.held.length : 0, "queued prompt")
        return note(
          `${text("error") && `${text("error")}\n`}Holding ${held}. To release: acpmux queue ${name} --resume`,
          "yellow",
        )
      }
      case "resume_failed":
        return note(
          `The agent starts afresh, and is told the chat so far (${abbreviate(text("error"), 200)}).`,
          "yellow",
        )
      case "setting_failed":
        return note(`A setting of this chat no longer applies: ${text("error")}`, "yellow")
      case "stderr":
        return note(`The agent printed a line that is not ACP: ${abbreviate(text("text"), 100)}`, "yellow")
      case "remote_floor_cancel":
        return note("Cancelled: the agent left its asking mode during a web client's turn.", "yellow")
      case "adopted":
        return note(`This chat began outside acpmux. Its earlier part: acpmux transcript ${name}`)
      case "transferred":
        return note("The chat has moved to another daemon.", "yellow")
    }
  }

  return {
    render(events) {
      for (const event of events) {
        if (event.dir === "mux") showRecord(event)
        else if (event.dir === "in") showUpdate(event)
      }
      flush()
    },
    note,
    endLine,
  }
}
