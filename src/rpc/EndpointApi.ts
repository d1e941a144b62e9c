// All that `acpmux transfer-endpoint` serves: the steps of MoveSource and MoveTarget.
import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import {
  Address,
  Cargo,
  EarlierMove,
  EndError,
  Held,
  MoveId,
  Outline,
  PageRef,
  Placement,
  Receipt,
  Whereabouts,
  Wishes,
} from "../domain/move.ts"
import { Pack, Stock } from "../domain/work.ts"
import { Empty } from "./fields.ts"

export const endpointProtocol = "acpmux.endpoint.v2"

const Text = Schema.String
const Flag = Schema.Boolean
const error = EndError

/** Names the compressed page that was sent just ahead of this message. */
const attachment = Schema.Int

export const EndpointApi = RpcGroup.make(
  Rpc.make("transfer/hello", {
    payload: Empty,
    success: Schema.Struct({ protocol: Text, version: Text, machine: Text.pipe(Schema.maxLength(100)) }),
    error,
  }),

  Rpc.make("transfer/locate", { payload: { session: Schema.NonEmptyString }, success: Whereabouts, error }),
  Rpc.make("transfer/rejoin", { payload: { to: Address }, success: EarlierMove, error }),
  Rpc.make("transfer/describe", { payload: { interrupt: Flag, withFiles: Flag }, success: Outline, error }),
  Rpc.make("transfer/estimate", { payload: { stock: Stock }, success: Pack, error }),
  Rpc.make("transfer/begin", { payload: { to: Address, stock: Schema.NullOr(Stock) }, success: Cargo, error }),
  Rpc.make("transfer/read", { payload: PageRef, success: Schema.Struct({ attachment }), error }),
  Rpc.make("transfer/commit", { payload: Empty, success: Empty, error }),
  Rpc.make("transfer/abort", { payload: Empty, success: Empty, error }),

  Rpc.make("transfer/recall", { payload: MoveId, success: Schema.Literal("landed", "open", "forgotten"), error }),
  Rpc.make("transfer/prepare", { payload: { outline: Outline, wishes: Wishes }, success: Placement, error }),
  Rpc.make("transfer/receive", { payload: Cargo, success: Held, error }),
  Rpc.make("transfer/write", { payload: { ...PageRef.fields, attachment }, success: Empty, error }),
  Rpc.make("transfer/land", { payload: Empty, success: Receipt, error }),
  Rpc.make("transfer/forget", { payload: MoveId, success: Schema.Struct({ landed: Flag }), error }),
)
