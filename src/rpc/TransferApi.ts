// Moving a chat between daemons. The source: begin, read, then commit or abort. The target: receive, write, finish.
import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { maybe } from "../domain/decode.ts"
import { Summary } from "../domain/summary.ts"
import {
  BeginRequest,
  CheckRequest,
  EndRequest,
  FilePage,
  FinishRequest,
  Forecast,
  Landing,
  MoveRef,
  MoveStatus,
  Offer,
  PlainId,
  Plan,
  PrecheckRequest,
  ReadRequest,
  ReceiveRequest,
  Reception,
  StatusRequest,
  TransferError,
  WriteRequest,
} from "../domain/transfer.ts"
import { Empty, session } from "./fields.ts"

const Text = Schema.String
const error = TransferError
const move = { sessionId: Text, transferId: Text }

export const TransferApi = RpcGroup.make(
  Rpc.make("_acpmux/transfer_plan", {
    payload: { ...session, interrupt: maybe(Schema.Boolean) },
    success: Plan,
    error,
  }),
  Rpc.make("_acpmux/transfer_begin", { payload: BeginRequest, success: Offer, error }),
  Rpc.make("_acpmux/transfer_read", { payload: ReadRequest, success: FilePage, error }),
  Rpc.make("_acpmux/transfer_renew", { payload: MoveRef, success: Schema.Struct({ transferId: Text }), error }),
  Rpc.make("_acpmux/transfer_commit", {
    payload: EndRequest,
    success: Schema.Struct({ ...move, committed: Schema.Literal(true) }),
    error,
  }),
  Rpc.make("_acpmux/transfer_abort", {
    payload: EndRequest.omit("to"),
    success: Schema.Struct({ ...move, aborted: Schema.Literal(true) }),
    error,
  }),

  Rpc.make("_acpmux/transfer_check", { payload: CheckRequest, success: Forecast, error }),
  Rpc.make("_acpmux/transfer_receive", { payload: ReceiveRequest, success: Reception, error }),
  Rpc.make("_acpmux/transfer_write", { payload: WriteRequest, success: Schema.Struct({ next: Schema.Int }), error }),
  Rpc.make("_acpmux/transfer_precheck", { payload: PrecheckRequest, success: Empty, error }),
  Rpc.make("_acpmux/transfer_finish", { payload: FinishRequest, success: Landing, error }),
  Rpc.make("_acpmux/transfer_forget", {
    payload: { transferId: PlainId, sessionId: PlainId },
    success: Schema.Struct({ transferId: Text, landed: Schema.Boolean }),
    error,
  }),

  Rpc.make("_acpmux/transfer_status", { payload: StatusRequest, success: MoveStatus, error }),
  Rpc.make("_acpmux/claim", { payload: session, success: Summary, error }),
)
