// Chats begun in an agent's own CLI.
import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { ChatError } from "../domain/errors.ts"
import { maybe } from "../domain/decode.ts"
import { OutsideChat, TranscriptPage } from "../domain/outside.ts"
import { Summary } from "../domain/summary.ts"
import { session } from "./fields.ts"

export const OutsideApi = RpcGroup.make(
  Rpc.make("_acpmux/outside_sessions", {
    payload: { cwd: maybe(Schema.String) },
    success: Schema.Struct({ sessions: Schema.Array(OutsideChat) }),
  }),
  Rpc.make("_acpmux/adopt", { payload: session, success: Summary, error: ChatError }),
  Rpc.make("_acpmux/adopt_newest", {
    payload: { cwd: Schema.String, exceptHarness: Schema.NonEmptyString },
    success: Schema.Struct({ session: Summary, talkedAt: Schema.Number }),
    error: ChatError,
  }),
  Rpc.make("_acpmux/transcript", {
    payload: { ...session, skip: maybe(Schema.NonNegativeInt), containing: maybe(Schema.NonEmptyString) },
    success: TranscriptPage,
    error: ChatError,
  }),
)
