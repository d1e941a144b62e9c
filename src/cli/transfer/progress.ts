import * as Effect from "effect/Effect"
import type { Progress } from "../../layers/mover/move.ts"
import { tell } from "../support/output.ts"

export function sizeText(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3))
  return power === 0 ? `${bytes} B` : `${(bytes / 1000 ** power).toFixed(1)} ${["kB", "MB", "GB"][power - 1]}`
}

const labels = { freezing: "Packing", landing: "Verifying and landing" }

function bar(done: number, total: number): string {
  const filled = Math.floor((24 * done) / Math.max(1, total))
  return `Sending [${"#".repeat(filled).padEnd(24, "-")}] ${sizeText(done)} of ${sizeText(total)}`
}

/** One line on a terminal, which is wiped at the end. Anywhere else only notes are shown. */
export const progressLine = Effect.gen(function* () {
  const { stderr } = process
  let shown = ""
  const draw = (text: string): Effect.Effect<void> =>
    Effect.sync(() => {
      if (!stderr.isTTY || process.env.TERM === "dumb" || text === shown) return
      stderr.write(`\r\x1b[K${text.slice(0, (stderr.columns || 80) - 1)}`)
      shown = text
    })
  yield* Effect.addFinalizer(() => draw(""))
  return (progress: Progress): Effect.Effect<void> => {
    if (progress.phase === "note") return Effect.zipRight(draw(""), tell(progress.text))
    return draw(progress.phase === "sending" ? bar(progress.done, progress.total) : labels[progress.phase])
  }
})
