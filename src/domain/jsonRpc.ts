// JSON-RPC's error codes, and how any call can fail.
import * as Data from "effect/Data"

export const Code = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  cancelled: -32800,
  refused: -32000,
  notFound: -32002,
} as const

/** An error answer that no refusal of the called method describes, or an answer that cannot be read. */
export class RpcFailure extends Data.TaggedError("RpcFailure")<{
  readonly code: number
  readonly message: string
  readonly data?: unknown
}> {}

/** The other side went away. Whether it acted on the request is unknown. */
export class ConnectionLost extends Data.TaggedError("ConnectionLost")<{ readonly message: string }> {}
