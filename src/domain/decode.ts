// Checking JSON against a schema.
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type * as Json from "./json.ts"
import { isObject, parseJson } from "./json.ts"

/** Any JSON object, passed on as it is and never copied. */
export const JsonObject: Schema.Schema<Json.JsonObject> = Schema.declare(isObject, {
  message: () => "Expected an object",
  jsonSchema: { type: "object" },
})
export type JsonObject = Json.JsonObject

/** An optional field that may also arrive as `null`, as ACP allows everywhere. */
export const maybe = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { nullable: true })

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
