// Breaks prose at spaces. What a person may copy stays on one line, since a terminal's own wrapping adds no newline.

/** It ends its line. After "with:" comes any program, and after "asks:" the command that an agent wants to run. */
const command = /(?<=(?<!^error): )(?:(?:acpmux|ssh|npm|sudo|apt|kill) |[A-Z_]+=).*|(?<=\b(?:with|asks): ).+/
const quoted = /\(?(?:`[^`]*`|'[^']*'|"[^"]*")\S*/
/** Nothing marks the end of a path with spaces in it, so the rest of its clause goes with it. */
const path = /\(?[~.]?\/.*?(?:[.,:;](?= )|$)/
const piece = new RegExp(`( *)(${command.source}|${quoted.source}|${path.source}|[^ ]+)`, "g")

/** One line of text as lines of at most `width`. A piece that is longer has a line to itself. */
export function wrapLine(text: string, width: number): Array<string> {
  if (text.length <= width) return [text]
  const lines: Array<string> = []
  let line = ""
  for (const [whole, , word = ""] of text.trimEnd().matchAll(piece)) {
    if (line === "" || line.length + whole.length <= width) line += whole
    else {
      lines.push(line)
      line = word
    }
  }
  return [...lines, line]
}

/** The last column stays free: clearing to the end of a full line would erase its last character. */
const widthOf = (stream: NodeJS.WriteStream): number => (stream.isTTY ? (stream.columns || 80) - 1 : Infinity)

/** Fits text to a terminal. An indented line is a list's entry or a command, and stays as it is. */
export const wrap = (text: string, stream: NodeJS.WriteStream): string =>
  stream.isTTY ? text.replace(/^\S.*/gm, (line) => wrapLine(line, widthOf(stream)).join("\n")) : text

/** A value that starts at this column of stdout. On a terminal a long one goes on under itself. */
export const wrapAt = (column: number, value: string): string =>
  wrapLine(value, Math.max(20, widthOf(process.stdout) - column)).join(`\n${" ".repeat(column)}`)
