// How hard to compress. On a slow link the processor has time to spare, and every byte saved is time saved.
import { pageBytes, pagesInFlight } from "../../domain/move.ts"

/** Of Zstandard. Each saves a tenth of the bytes, and takes up to four times as long as the one before. */
const levels = [1, 3, 7]

interface Effort {
  readonly level: () => number
  /** Notes when a page was compressed. Pages wait for the answers to earlier ones, so they go at the link's pace. */
  readonly note: (bytes: number, start: number, end: number) => void
}

export function makeEffort(): Effort {
  let step = 0
  let round: { readonly start: number; busy: number; bytes: number } | undefined
  return {
    level: () => levels[step] ?? 1,
    note(bytes, start, end) {
      round ??= { start, busy: 0, bytes: 0 }
      round.busy += end - start
      round.bytes += bytes
      if (round.bytes < pageBytes * pagesInFlight) return
      const busyShare = round.busy / (end - round.start)
      if (busyShare < 0.22) step = Math.min(step + 1, levels.length - 1)
      if (busyShare > 0.9) step = Math.max(step - 1, 0)
      round = undefined
    },
  }
}
