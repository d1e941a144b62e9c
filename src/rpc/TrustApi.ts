import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { ChatError } from "../domain/errors.ts"
import { TrustLevel, TrustStatus } from "../domain/trust.ts"

export const TrustApi = RpcGroup.make(
  Rpc.make("acp.trust.get", { payload: { cwd: Schema.String }, success: TrustStatus, error: ChatError }),
  Rpc.make("acp.trust.set", {
    payload: { cwd: Schema.String, level: TrustLevel },
    success: TrustStatus,
    error: ChatError,
  }),
)
