// Tagged errors to JSON-RPC errors and back.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as AST from "effect/SchemaAST"
import { InvalidParams, type Refusal } from "../../domain/errors.ts"
import { Code, type RpcFailure } from "../../domain/jsonRpc.ts"
import { digText, isObject } from "../../domain/json.ts"
import type { WireError } from "./peer.ts"

/** Clients match the start of a "no session matches" message, so that one has no prefix. */
const prefixOf = (reason: string | undefined): string =>
  reason === undefined || reason === "session_not_found" ? "" : `${reason}: `

export function toWire(refusal: Refusal): WireError {
  const { _tag, code: _code, message: _message, ...data } = { ...refusal }
  const message = prefixOf(refusal.reason) + refusal.message
  return { code: refusal.code, message, data: Object.keys(data).length > 0 ? data : undefined }
}

const members = (ast: AST.AST): ReadonlyArray<AST.AST> => (ast._tag === "Union" ? ast.types.flatMap(members) : [ast])

function tagOf(member: AST.AST): unknown {
  if (member._tag !== "Transformation" || member.from._tag !== "TypeLiteral") return undefined
  const tag = member.from.propertySignatures.find(({ name }) => name === "_tag")?.type
  return tag?._tag === "Literal" ? tag.literal : undefined
}

/** The declared refusal that an error answer stands for, or else the answer as it is. */
export function fromWire(declared: AST.AST, failure: RpcFailure): unknown {
  const reason = digText(failure.data, "reason")
  const prefix = prefixOf(reason)
  const message = failure.message.startsWith(prefix) ? failure.message.slice(prefix.length) : failure.message
  if (reason === undefined) return failure.code === Code.invalidParams ? new InvalidParams({ message }) : failure
  for (const member of members(declared)) {
    const fields = { ...(isObject(failure.data) ? failure.data : {}), _tag: tagOf(member), message }
    const refusal = Schema.decodeUnknownOption(Schema.make<Refusal>(member))(fields)
    if (Option.isSome(refusal) && refusal.value.reason === reason) return refusal.value
  }
  return failure
}
