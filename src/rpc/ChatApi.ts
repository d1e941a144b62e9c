// Listing, following and managing chats.
import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { ChatError, CursorFuture, LookupError, PermissionRefused } from "../domain/errors.ts"
import { Page, PageQuery } from "../domain/events.ts"
import { JsonObject, maybe } from "../domain/decode.ts"
import { PolicyInput, Rules } from "../domain/policySchema.ts"
import { Detail, Summary } from "../domain/summary.ts"
import { QueueEdit } from "../domain/turn.ts"
import { Empty, session } from "./fields.ts"

const Text = Schema.String
const Flag = Schema.Boolean
const error = ChatError
const PageError = Schema.Union(LookupError, CursorFuture)
const Listing = Schema.Struct({
  sessions: Schema.Array(Summary),
  nextCursor: Schema.optional(Text),
  unreadable: Schema.optional(
    Schema.Int.annotations({ description: "How many chats are left out because they are damaged" }),
  ),
})
const Draft = Schema.Struct({ sessionId: Text, draft: Schema.NullOr(Text) })

export const ChatApi = RpcGroup.make(
  Rpc.make("_acpmux/sessions", { payload: { cursor: maybe(Text) }, success: Listing, error }),
  Rpc.make("_acpmux/watch", { payload: { enabled: maybe(Flag) }, success: Listing, error }),
  Rpc.make("_acpmux/info", { payload: session, success: Detail, error: LookupError }),
  Rpc.make("_acpmux/events", { payload: { ...session, ...PageQuery.fields }, success: Page, error: PageError }),
  Rpc.make("_acpmux/attach", {
    payload: { ...session, ...PageQuery.fields, eventStream: maybe(Flag) },
    success: Schema.Struct({ session: Detail, ...Page.fields }),
    error: PageError,
  }),
  Rpc.make("_acpmux/detach", { payload: session, success: Empty, error: LookupError }),
  Rpc.make("_acpmux/kill", {
    payload: { ...session, purge: maybe(Flag) },
    success: Schema.Struct({ sessionId: Text, purged: Flag }),
    error,
  }),
  Rpc.make("_acpmux/rename", { payload: { ...session, newName: Text }, success: Summary, error }),
  Rpc.make("_acpmux/tag", {
    payload: {
      ...session,
      set: maybe(Schema.Record({ key: Text, value: Text })),
      remove: maybe(Schema.Array(Text)),
      ttlSeconds: maybe(Schema.Positive),
    },
    success: Summary,
    error,
  }),
  Rpc.make("_acpmux/set_policy", { payload: { ...session, policy: PolicyInput }, success: Summary, error }),
  Rpc.make("_acpmux/set_rules", { payload: { ...session, rules: Schema.NullOr(Rules) }, success: Summary, error }),
  Rpc.make("_acpmux/permission_respond", {
    payload: { ...session, permissionId: Text, optionId: maybe(Text), answers: maybe(JsonObject) },
    success: Empty,
    error: Schema.Union(PermissionRefused, ChatError),
  }),
  Rpc.make("_acpmux/queue_edit", {
    payload: { ...session, ...QueueEdit.fields },
    success: Schema.Struct({
      sessionId: Text,
      promptId: Schema.NullOr(Text),
      op: QueueEdit.fields.op,
      ok: Flag,
      sent: Schema.optional(Schema.Literal("interrupt", "next")),
    }),
    error,
  }),
  Rpc.make("_acpmux/queue_remove", {
    payload: { ...session, promptId: Text },
    success: Schema.Struct({ sessionId: Text, promptId: Text, removed: Flag }),
    error,
  }),
  Rpc.make("_acpmux/draft_get", { payload: session, success: Draft, error: LookupError }),
  Rpc.make("_acpmux/draft_set", { payload: { ...session, text: Text }, success: Draft, error }),
)
