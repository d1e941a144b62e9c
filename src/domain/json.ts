import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { limits } from "./limits.ts"

export type JsonObject = { readonly [key: string]: unknown }

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** Any JSON object, passed on as it is and never copied. */
export const JsonObject: Schema.Schema<JsonObject> = Schema.declare(isObject, {
  message: () => "Expected an object",
  jsonSchema: { type: "object" },
})

/** An optional field that may also arrive as `null`, as ACP allows everywhere. */
export const maybe = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { nullable: true })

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

/** Parses JSON from outside. Deep nesting would cost the parser 50 times its size, and overflow the stack later. */
export function parseJson(text: string, depth: number = limits.jsonDepth): Either.Either<unknown, string> {
  if (text.length > 2 * depth && nestsDeeper(text, depth)) {
    return Either.left(`JSON is nested deeper than the limit of ${depth} levels`)
  }
  try {
    return Either.right(JSON.parse(text))
  } catch (error) {
    return Either.left(error instanceof Error ? error.message : "Invalid JSON")
  }
}

/** One line that names the field at fault. */
function explain(error: ParseResult.ParseError): string {
  const issues = ParseResult.ArrayFormatter.formatErrorSync(error)
  const deepest = Math.max(...issues.map(({ path }) => path.length))
  const relevant = issues.filter(({ path }) => path.length === deepest)
  const field = relevant[0]?.path.map(String).join(".") ?? ""
  const causes = relevant
    .filter(({ path }) => path.map(String).join(".") === field)
    .map(({ message }) => message.slice(0, 300))
    .filter((message) => !/^Expected (undefined|null),/.test(message))
  const text = [...new Set(causes)].join("; ") || "is invalid"
  return field === "" ? text : `${field}: ${text}`
}

export const decode = <A, I>(schema: Schema.Schema<A, I>, value: unknown): Either.Either<A, string> =>
  Either.mapLeft(Schema.decodeUnknownEither(schema)(value), explain)

export const decodeJson = <A, I>(schema: Schema.Schema<A, I>, text: string): Either.Either<A, string> =>
  Either.flatMap(parseJson(text), (value) => decode(schema, value))
