// Most of a log is streamed chunks, which an import passes on untouched. A pattern checks those four times as fast as parsing.

const text = String.raw`"[^"\\\0-\x1f]*(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})[^"\\\0-\x1f]*)*"`
const scalar = String.raw`${text}|-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false|null`

function object(depth: number): string {
  const value = depth === 1 ? scalar : `${scalar}|${object(depth - 1)}`
  return String.raw`\{(?:"\w*":(?:${value})(?:,(?=")|(?=\})))*\}`
}

const record = new RegExp(
  String.raw`^\{"seq":([1-9]\d{0,13}),"at":[1-9]\d{0,14},"dir":"(?:in|out)","kind":"[\w./$-]*","msg":${object(6)}\}$`,
)

/** The pattern keeps a stack of the places that it could go back to. */
const longestLine = 65_536

/**
 * The `seq` of a line that is beyond doubt a well-formed message to or from the agent, with each field of its head
 * given once. Any other line, good or bad, has to be parsed.
 */
export function plainWireSeq(line: Buffer): number | undefined {
  const seq = line.length > longestLine ? undefined : record.exec(line.toString("latin1"))?.[1]
  return seq === undefined ? undefined : Number(seq)
}
