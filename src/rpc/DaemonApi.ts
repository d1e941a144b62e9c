import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { AccessError, ConfigInvalid } from "../domain/errors.ts"
import { JsonObject } from "../domain/decode.ts"
import { Empty } from "./fields.ts"

const Text = Schema.String
const Texts = Schema.Array(Text)

export const DaemonApi = RpcGroup.make(
  Rpc.make("_acpmux/status", {
    payload: Empty,
    success: Schema.Struct({
      version: Text,
      pid: Schema.Int,
      sessions: Schema.Int,
      liveAgents: Schema.Int,
      harnesses: Texts,
      peers: Texts,
      webUrl: Schema.NullOr(Text),
      listen: Schema.NullOr(Text),
      ready: Schema.Boolean,
      loginEnv: Schema.Literal("not_requested"),
    }),
  }),
  Rpc.make("_acpmux/harnesses", {
    payload: Empty,
    success: Schema.Struct({
      harnesses: Schema.Record({
        key: Text,
        value: Schema.Struct(
          { argv: Texts, family: Text, defaults: JsonObject },
          Schema.Record({ key: Text, value: Schema.Unknown }),
        ),
      }),
      defaultHarness: Schema.NullOr(Text),
      families: Schema.Record({ key: Text, value: Texts }),
      defaults: JsonObject,
    }),
    error: ConfigInvalid,
  }),
  Rpc.make("_acpmux/damage", {
    payload: Empty,
    success: Schema.Struct({
      damaged: Schema.Array(Schema.Struct({ path: Text, problem: Text, isSetAside: Schema.optional(Schema.Boolean) })),
    }),
  }),
  Rpc.make("_acpmux/shutdown", { payload: Empty, success: Empty, error: AccessError }),
)
