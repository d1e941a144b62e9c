import * as Either from "effect/Either"
import { isObject, type JsonObject, parseJson } from "../domain/json.ts"
import { limits } from "../domain/limits.ts"
import { readsAlike } from "../domain/lines.ts"
import type { StoreTarget, StoreTravel } from "./StoreTravel.ts"

export function parseRecord(line: Buffer, depth?: number): JsonObject | undefined {
  const value = Either.getOrUndefined(parseJson(line.toString(), depth))
  return isObject(value) ? value : undefined
}

/** Filters a store, a batch of lines at a time. A record that needs no change keeps its bytes. It fails with an obstacle. */
export function storeFilter(
  travel: StoreTravel,
  target: StoreTarget,
): (lines: ReadonlyArray<Buffer>) => Either.Either<ReadonlyArray<Buffer | string>, string> {
  const filter = travel.filter(target)
  /** How many bytes shorter the output is than the input so far. */
  let shortfall = 0
  let isFirst = true

  return (lines) => {
    const output: Array<Buffer | string> = []
    for (const line of lines) {
      shortfall += line.length + 1
      const record = parseRecord(line)
      if (record === undefined) {
        // It may be conversation, so it is not left out for its depth.
        if (parseRecord(line, Infinity))
          return Either.left(`its store nests JSON deeper than ${limits.jsonDepth} levels`)
        target.dropped("unreadable")
      }
      const obstacle = isFirst && record !== undefined ? travel.obstacle?.(record, target.agentSessionId) : undefined
      if (obstacle !== undefined) return Either.left(obstacle)
      isFirst &&= record === undefined
      const kept = record && filter(record)
      if (kept === undefined) continue
      const text = kept === record && readsAlike(line) ? line : JSON.stringify(kept)
      shortfall -= Buffer.byteLength(text) + 1
      output.push(text)
      if (shortfall > 0 && travel.isPinned?.(kept)) {
        // Capped, so that a run of unreadable lines cannot turn into one huge line.
        const padding = Math.min(shortfall, line.length)
        output.push(" ".repeat(padding))
        shortfall -= padding
      }
      output.push("\n")
    }
    return Either.right(output)
  }
}
