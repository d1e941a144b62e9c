import * as Either from "effect/Either"
import { limits } from "../../domain/limits.ts"
import type { Line, Pieces } from "../../domain/lines.ts"
import { refusal, type TransferRefused } from "../../domain/transfer.ts"
import { storeFilter } from "../../harness/storeFilter.ts"
import type { StoreTarget, StoreTravel } from "../../harness/StoreTravel.ts"

/** A received store as the guard lets it through. A line is never left out for its size: it may be conversation. */
export function storeCheck(
  travel: StoreTravel,
  target: StoreTarget,
): (lines: ReadonlyArray<Line>) => Either.Either<Pieces, TransferRefused> {
  const filter = storeFilter(travel, target)
  const tooLong = `a line of the agent's store is over the limit of ${limits.storeLineBytes / 2 ** 20} MiB`
  return (lines) =>
    lines.every((line) => Buffer.isBuffer(line))
      ? Either.mapLeft(filter(lines), (obstacle) => refusal("transfer.native", `the chat cannot move: ${obstacle}`))
      : Either.left(refusal("transfer.native", tooLong))
}

const mostKinds = 64

/** Counts by kind. The sender names the kinds, so there is room for only so many. */
export function makeTally(): { readonly counts: ReadonlyMap<string, number>; readonly add: (kind: string) => void } {
  const counts = new Map<string, number>()
  return {
    counts,
    add(kind) {
      const key = counts.has(kind) || (counts.size < mostKinds && /^[\w./-]{1,80}$/.test(kind)) ? kind : "other"
      counts.set(key, (counts.get(key) ?? 0) + 1)
    },
  }
}
