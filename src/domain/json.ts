import * as Either from "effect/Either"
import { limits } from "./limits.ts"

export type JsonObject = { readonly [key: string]: unknown }

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** The value at a path of keys, or undefined where the path leaves the objects. */
export function dig(value: unknown, ...path: ReadonlyArray<string>): unknown {
  let found = value
  for (const key of path) found = isObject(found) ? found[key] : undefined
  return found
}

export function digText(value: unknown, ...path: ReadonlyArray<string>): string | undefined {
  const found = dig(value, ...path)
  return typeof found === "string" ? found : undefined
}

/** Looks up a key that came from outside, which may be `constructor` or `__proto__`. */
export const own = <A>(table: Readonly<Record<string, A>> | undefined, key: string): A | undefined =>
  table !== undefined && Object.hasOwn(table, key) ? table[key] : undefined

const [QUOTE, BACKSLASH, OPEN, CLOSE] = [0x22, 0x5c, 0x7b, 0x7d]

/** The quote that ends the string which opens at `start`. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1
    while (text.charCodeAt(before) === BACKSLASH) before--
    if ((end - before) % 2 === 1) return end
  }
  return text.length
}

function nestsDeeper(text: string, levels: number): boolean {
  for (let index = 0, depth = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    // A square bracket differs from its brace in this one bit.
    const bracket = code | 0x20
    if (code === QUOTE) index = endOfString(text, index)
    else if (bracket === CLOSE) depth--
    else if (bracket === OPEN && ++depth > levels) return true
  }
  return false
}

/** Brackets are far fewer than quotes, so counting them spares most texts the scan. */
function opensMoreThan(text: string, most: number): boolean {
  let count = 0
  for (const bracket of ["{", "["]) {
    for (let at = text.indexOf(bracket); at !== -1; at = text.indexOf(bracket, at + 1)) if (++count > most) return true
  }
  return false
}

/** Parses JSON from outside. Deep nesting would cost the parser 50 times its size, and overflow the stack later. */
export function parseJson(text: string, depth: number = limits.jsonDepth): Either.Either<unknown, string> {
  if (text.length > 2 * depth && opensMoreThan(text, depth) && nestsDeeper(text, depth)) {
    return Either.left(`JSON is nested deeper than the limit of ${depth} levels`)
  }
  try {
    return Either.right(JSON.parse(text))
  } catch (error) {
    return Either.left(error instanceof Error ? error.message : "Invalid JSON")
  }
}
