/** Stands in for a line that was over the limit. Its bytes were dropped as they arrived. */
export class Oversized {
  readonly limit: number
  constructor(limit: number) {
    this.limit = limit
  }
}

export type Line = Buffer | Oversized

/** The parts of a text, in bytes where they are at hand. */
export type Pieces = ReadonlyArray<Buffer | string>

export const lineEnd: Buffer = Buffer.from("\n")

export const bytesOf = (piece: Pieces[number]): number =>
  typeof piece === "string" ? Buffer.byteLength(piece) : piece.length

const LF = 0x0a
const CR = 0x0d
const isBlank = (line: Buffer): boolean => line.every((byte) => byte === 0x20 || byte === 0x09 || byte === CR)
const hasBom = (line: Buffer): boolean => line[0] === 0xef && line[1] === 0xbb && line[2] === 0xbf

/**
 * Splits bytes into lines, without line ends, byte order marks or blank lines.
 * A line is a view of the chunk it came in, so the caller must not reuse that chunk.
 */
export class LineFramer {
  private readonly limit: number
  private held: Array<Buffer> = []
  private heldBytes = 0

  constructor(limit: number) {
    this.limit = limit
  }

  /** The lines that this chunk completes. A line is reported as oversized as soon as it passes the limit. */
  push(chunk: Buffer): Array<Line> {
    const lines: Array<Line> = []
    let start = 0
    for (let end = chunk.indexOf(LF); end !== -1; end = chunk.indexOf(LF, start)) {
      const piece = chunk.subarray(start, end)
      if (this.heldBytes === 0 && piece.length <= this.limit) emit(piece, lines)
      else {
        this.hold(piece, lines)
        lines.push(...this.end())
      }
      start = end + 1
    }
    if (start < chunk.length) this.hold(chunk.subarray(start), lines)
    return lines
  }

  /** The last line, if it had no line end. */
  end(): Array<Line> {
    const lines: Array<Line> = []
    emit(Buffer.concat(this.held), lines)
    this.held = []
    this.heldBytes = 0
    return lines
  }

  private hold(piece: Buffer, lines: Array<Line>): void {
    if (this.heldBytes > this.limit) return
    this.heldBytes += piece.length
    if (this.heldBytes <= this.limit) this.held.push(piece)
    else {
      this.held = []
      lines.push(new Oversized(this.limit))
    }
  }
}

function emit(raw: Buffer, lines: Array<Line>): void {
  let line = hasBom(raw) ? raw.subarray(3) : raw
  if (line[line.length - 1] === CR) line = line.subarray(0, -1)
  if (!isBlank(line)) lines.push(line)
}

/**
 * Whether every reader finds the same record in a JSON line, so that its bytes can be passed on once it is checked.
 * Some end a line at a carriage return, and some versions of V8 can be led to misread a key with an escaped letter.
 */
export const readsAlike = (line: string): boolean => !line.includes("\r") && !/\\u00[2-7]/.test(line)
