import * as Either from "effect/Either"
import { isObject, type JsonObject, parseJson } from "../domain/json.ts"
import { limits } from "../domain/limits.ts"
import { bytesOf, lineEnd, type Pieces, readsAlike } from "../domain/lines.ts"
import type { StoreTarget, StoreTravel } from "./StoreTravel.ts"

export function parseRecord(line: Buffer | string, depth?: number): JsonObject | undefined {
  const value = Either.getOrUndefined(parseJson(line.toString(), depth))
  return isObject(value) ? value : undefined
}

/** The one field in which the two differ, if that is all. */
function onlyChange(record: JsonObject, kept: JsonObject): string | undefined {
  let found: string | undefined
  for (const key in kept) {
    if (kept[key] === record[key]) continue
    if (found !== undefined) return undefined
    found = key
  }
  return Object.keys(kept).length === Object.keys(record).length ? found : undefined
}

/** Changes one text field of a line that reads alike. A chat that changes folder does so in nearly every record. */
function makePatcher(): (line: Buffer, text: string, record: JsonObject, kept: JsonObject) => Pieces | undefined {
  let last: { key: string; from: string; to: string; field: string; bytes: Buffer } | undefined
  return (line, text, record, kept) => {
    const key = onlyChange(record, kept) ?? ""
    const [from, to] = [record[key], kept[key]]
    if (typeof from !== "string" || typeof to !== "string") return undefined
    if (last?.key !== key || last.from !== from || last.to !== to) {
      if (!/^\w+$/.test(key)) return undefined
      const fieldOf = (value: string): string => `${key}":${JSON.stringify(value)}`
      last = { key, from, to, field: fieldOf(from), bytes: Buffer.from(fieldOf(to)) }
    }
    // The key has one spelling, so where that stands only once, it is the record's own.
    const name = `${key}"`
    const start = text.indexOf(name)
    const end = start + last.field.length
    if (!text.startsWith(last.field, start) || text.includes(name, start + 1)) return undefined
    if (text.length !== line.length) return [text.slice(0, start), last.bytes, text.slice(end)]
    return [line.subarray(0, start), last.bytes, line.subarray(end)]
  }
}

/** Filters a store, a batch of lines at a time. A record that needs no change keeps its bytes. It fails with an obstacle. */
export function storeFilter(
  travel: StoreTravel,
  target: StoreTarget,
): (lines: ReadonlyArray<Buffer>) => Either.Either<Pieces, string> {
  const filter = travel.filter(target)
  const patch = makePatcher()
  /** How many bytes shorter the output is than the input so far. */
  let shortfall = 0
  let isFirst = true

  return (lines) => {
    const output: Array<Buffer | string> = []
    for (const line of lines) {
      shortfall += line.length + 1
      const text = line.toString()
      const record = parseRecord(text)
      if (record === undefined) {
        // It may be conversation, so it is not left out for its depth.
        if (parseRecord(text, Infinity))
          return Either.left(`its store nests JSON deeper than ${limits.jsonDepth} levels`)
        target.dropped("unreadable")
      }
      const obstacle = isFirst && record !== undefined ? travel.obstacle?.(record, target.agentSessionId) : undefined
      if (obstacle !== undefined) return Either.left(obstacle)
      isFirst &&= record === undefined
      const kept = record && filter(record)
      if (record === undefined || kept === undefined) continue
      const reused = readsAlike(text) && (kept === record ? [line] : patch(line, text, record, kept))
      for (const piece of reused || [JSON.stringify(kept)]) {
        shortfall -= bytesOf(piece)
        output.push(piece)
      }
      shortfall -= 1
      if (shortfall > 0 && travel.isPinned?.(kept)) {
        // Capped, so that a run of unreadable lines cannot turn into one huge line.
        const padding = Math.min(shortfall, line.length)
        output.push(" ".repeat(padding))
        shortfall -= padding
      }
      output.push(lineEnd)
    }
    return Either.right(output)
  }
}
