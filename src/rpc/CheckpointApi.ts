import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { HandoffError } from "../domain/handoff.ts"

const Text = Schema.String

export const CheckpointApi = RpcGroup.make(
  /** Snapshots a handoff's folder, once. Null outside git. The ref still has to be attested. */
  Rpc.make("_acpmux/checkpoint", {
    payload: { handoffId: Schema.NonEmptyString },
    success: Schema.NullOr(Schema.Struct({ ref: Text, compare: Text, restore: Text })),
    error: HandoffError,
  }),
)
