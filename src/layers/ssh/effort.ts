// How hard to compress. On a slow link the processor has time to spare, and every byte saved is time saved.
import { pageBytes, pagesInFlight } from "../../domain/move.ts"

/** Of Brotli. Each takes about three times as long as the one before, and saves a fifth of the bytes. */
const qualities = [0, 3, 5]

interface Effort {
  readonly quality: () => number
  /** Notes when a page was compressed. Pages wait for the answers to earlier ones, so they go at the link's pace. */
  readonly note: (bytes: number, start: number, end: number) => void
}

export function makeEffort(): Effort {
  let level = 0
  let round: { readonly start: number; busy: number; bytes: number } | undefined
  return {
    quality: () => qualities[level] ?? 0,
    note(bytes, start, end) {
      round ??= { start, busy: 0, bytes: 0 }
      round.busy += end - start
      round.bytes += bytes
      if (round.bytes < pageBytes * pagesInFlight) return
      const busyShare = round.busy / (end - round.start)
      if (busyShare < 0.22) level = Math.min(level + 1, qualities.length - 1)
      if (busyShare > 0.9) level = Math.max(level - 1, 0)
      round = undefined
    },
  }
}
