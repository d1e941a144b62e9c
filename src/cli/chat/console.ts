// An input line that stays below streaming output.
import { clearScreenDown, createInterface, cursorTo, moveCursor } from "node:readline"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Mailbox from "effect/Mailbox"
import { paint } from "../support/output.ts"
import type { Screen } from "./render.ts"

const maxUnfinished = 600
/** Keys that were meant for the line before must not answer a question that has just appeared. */
const deafMillis = 400
/** Pasted lines arrive together, and are one prompt. */
const pasteMillis = 15

export const openConsole = Effect.gen(function* () {
  const { stdin: input, stdout: output } = process
  const lines = yield* Mailbox.make<string>()
  const reader = createInterface({ input, output })
  /** The reply's last line, which is drawn as part of the prompt until it is whole. */
  let unfinished = ""
  let label = "> "
  let draft: string | undefined
  let deafUntil = 0
  let isOpen = true
  const pasted: Array<string> = []

  function draw(finished: string, rowsAbove: number = reader.getCursorPos().rows): void {
    moveCursor(output, 0, -rowsAbove)
    cursorTo(output, 0)
    clearScreenDown(output)
    output.write(finished)
    if (!isOpen) return
    // Readline climbs to where it believes that its prompt starts.
    output.write("\n".repeat(reader.getCursorPos().rows && rowsAbove))
    reader.setPrompt(unfinished === "" ? label : `${unfinished}\n${label}`)
    reader.prompt(true)
  }

  function write(text: string): void {
    const all = unfinished + text
    const cut = all.lastIndexOf("\n") + 1
    const isLong = all.length - cut > maxUnfinished
    const space = all.lastIndexOf(" ") + 1
    const end = isLong ? (space > cut ? space : all.length) : cut
    unfinished = all.slice(end)
    draw(all.slice(0, end) + (isLong ? "\n" : ""))
  }

  function replaceLine(text: string): void {
    reader.write(null, { ctrl: true, name: "e" })
    reader.write(null, { ctrl: true, name: "u" })
    reader.write(text)
  }

  reader.on("line", (line) => {
    // What was typed comes back as part of the chat, so its echo goes.
    const columns = output.columns || 80
    const rowsOf = (text: string): number => Math.floor(text.length / columns) + 1
    moveCursor(output, 0, -(rowsOf(label + line) + (unfinished === "" ? 0 : rowsOf(unfinished))))
    draw("", 0)
    if (Date.now() < deafUntil) draft += line
    else if (pasted.push(line) === 1) setTimeout(() => lines.unsafeOffer(pasted.splice(0).join("\n")), pasteMillis)
  })
  reader.on("SIGINT", () => reader.close())
  reader.on("close", () => {
    isOpen = false
    draw(unfinished === "" ? "" : `${unfinished}\n`)
    setTimeout(() => lines.unsafeDone(Exit.void), 2 * pasteMillis)
  })
  yield* Effect.addFinalizer(() => Effect.sync(() => reader.close()))
  reader.prompt()

  const screen: Screen = { reply: write, aside: write, paint, stream: () => output }
  return {
    screen,
    /** Fails at Ctrl-C or Ctrl-D. */
    nextLine: lines.take,
    /** Puts a half-typed prompt aside while a question is open. */
    ask(question: string | undefined): void {
      if (!isOpen) return
      const typed = draft ?? reader.line
      label = question ?? "> "
      replaceLine(question === undefined ? typed : "")
      draft = question === undefined ? undefined : typed
      deafUntil = question === undefined ? 0 : Date.now() + deafMillis
      draw("")
    },
  }
})
