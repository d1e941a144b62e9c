// All printing goes through here: results to stdout, progress to stderr, and no one else's text unsanitised.
import { homedir } from "node:os"
import { styleText } from "node:util"
import * as Effect from "effect/Effect"
import { wrap, wrapAt } from "./wrap.ts"

// oxlint-disable-next-line no-control-regex -- finding control characters is the point
const unsafe = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g

/** Makes control characters visible, so that text cannot move the cursor, recolour, reorder or hide anything. */
export const sanitize = (text: string): string =>
  text.replace(unsafe, (character, index: number) => {
    const code = character.charCodeAt(0)
    if (character === "\r" && text[index + 1] === "\n") return ""
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd"
  })

/** For one cell or one line, which must not start another. */
export const oneLine = (text: string): string =>
  /^[ -~]*$/.test(text) ? text : sanitize(text).replace(/[\n\t]+/g, " ")

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan"

const painter =
  (stream: () => NodeJS.WriteStream) =>
  (style: Style, text: string): string =>
    stream().isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb"
      ? styleText(style, text, { validateStream: false })
      : text

/** Colours text for stdout. It does not sanitise. */
export const paint = painter(() => process.stdout)
export const paintError = painter(() => process.stderr)

/** Text that the caller has sanitised, and may have coloured. */
export const printRaw = (text: string): Effect.Effect<void> => Effect.sync(() => process.stdout.write(text))

/** A line of the result, sanitised. */
export const print = (text: string): Effect.Effect<void> => printRaw(`${sanitize(text)}\n`)

/** A result in sentences, sanitised and fitted to a terminal. */
export const printProse = (text: string): Effect.Effect<void> => Effect.suspend(() => print(wrap(text, process.stdout)))

/** Progress or advice, sanitised and fitted to a terminal. */
export const tell = (text: string, style?: Style): Effect.Effect<void> =>
  Effect.sync(() => {
    const fitted = wrap(sanitize(text), process.stderr)
    process.stderr.write(`${style === undefined ? fitted : paintError(style, fitted)}\n`)
  })

/** An error as it is shown on stderr. */
export const errorText = (message: string): string =>
  wrap(`error: ${sanitize(message)}`, process.stderr).replace("error:", paintError("red", "error:"))

/** JSON leaves some control characters raw; they are escaped too. */
export const jsonText = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(
    unsafe,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )

export const printJson = (value: unknown): Effect.Effect<void> =>
  Effect.sync(() => process.stdout.write(`${jsonText(value, process.stdout.isTTY ? 2 : undefined)}\n`))

/** Aligned columns. On a terminal a row under a header is cut to fit, and any other wraps in its last column. */
export const printTable = (rows: ReadonlyArray<ReadonlyArray<string>>, hasHeader: boolean): Effect.Effect<void> =>
  Effect.sync(() => {
    const cells = rows.map((row) => row.map(oneLine))
    const widths = (cells[0] ?? []).map((_, column) =>
      cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
    )
    const width = process.stdout.isTTY ? process.stdout.columns || 80 : Infinity
    const lastStart = widths.slice(0, -1).reduce((sum, each) => sum + each + 2, 0)
    const lines = cells.map((row, index) => {
      const line = row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd()
      if (!hasHeader) return line.slice(0, lastStart) + wrapAt(lastStart, line.slice(lastStart))
      const cut = line.length > width ? `${line.slice(0, width - 1)}…` : line
      return index === 0 ? paint("dim", cut) : cut
    })
    process.stdout.write(`${lines.join("\n")}\n`)
  })

/** Whether a person can be asked a question. */
export const isInteractive = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true

/** A slow reader of stdout holds the producer back, so that output does not pile up in memory. */
export const stdoutDrained: Effect.Effect<void> = Effect.suspend(() =>
  process.stdout.writableNeedDrain
    ? Effect.async((resume) => void process.stdout.once("drain", () => resume(Effect.void)))
    : Effect.void,
)

const userHome = homedir()

/** A path under the user's home, as a shell would shorten it. */
export const tilde = (path: string): string =>
  `${path}/`.startsWith(`${userHome}/`) ? `~${path.slice(userHome.length)}` : path

export function age(at: number): string {
  const seconds = Math.max(0, (Date.now() - at) / 1000)
  if (seconds >= 86_400) return `${Math.floor(seconds / 86_400)}d`
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h`
  return seconds >= 60 ? `${Math.floor(seconds / 60)}m` : `${Math.floor(seconds)}s`
}
