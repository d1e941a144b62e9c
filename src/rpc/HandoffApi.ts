import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { DraftRequest, Handoff, HandoffError, PrepareRequest, Receipt, StartRequest } from "../domain/handoff.ts"
import { maybe } from "../domain/decode.ts"

const Id = Schema.NonEmptyString
const error = HandoffError

export const HandoffApi = RpcGroup.make(
  Rpc.make("_acpmux/handoff_prepare", { payload: PrepareRequest, success: Handoff, error }),
  Rpc.make("_acpmux/handoff_get", {
    payload: { handoffId: maybe(Id), sessionId: maybe(Id) },
    success: Schema.NullOr(Handoff),
    error,
  }),
  Rpc.make("_acpmux/handoff_draft", { payload: DraftRequest, success: Handoff, error }),
  Rpc.make("_acpmux/handoff_start", { payload: StartRequest, success: Receipt, error }),
  Rpc.make("_acpmux/handoff_discard", {
    payload: { handoffId: Id },
    success: Schema.Struct({ handoffId: Schema.String, discarded: Schema.Literal(true) }),
    error,
  }),
)
