import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { limits } from "../../domain/limits.ts"
import { refusal, type TransferRefused } from "../../domain/transfer.ts"
import { storeFilter } from "../../harness/storeFilter.ts"
import type { StoreTarget, StoreTravel } from "../../harness/StoreTravel.ts"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"
import { type Content, passingLines } from "./files.ts"

/** A received store as the guard lets it through. A line is never left out for its size: it may be conversation. */
export const guardedStore = (
  fs: FileSystem["Type"],
  path: string,
  travel: StoreTravel,
  target: StoreTarget,
): Content<FileError | TransferRefused> =>
  Stream.suspend(() => {
    const filter = storeFilter(travel, target)
    return Stream.mapEffect(passingLines(fs, path), (lines) =>
      lines.every((line) => Buffer.isBuffer(line))
        ? Effect.mapError(filter(lines), (obstacle) => refusal("transfer.native", `the chat cannot move: ${obstacle}`))
        : refusal(
            "transfer.native",
            `a line of the agent's store is over the limit of ${limits.storeLineBytes / 2 ** 20} MiB`,
          ),
    )
  })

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
