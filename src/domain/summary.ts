// How a chat looks on the wire.
import * as Schema from "effect/Schema"
import { ConfigOptions, Modes, PermissionRequest } from "./acp.ts"
import { JsonObject } from "./decode.ts"
import { Policy, Rules } from "./policySchema.ts"

const Text = Schema.String
const NullableText = Schema.NullOr(Schema.String)

export const Status = Schema.Literal("idle", "ready", "running", "waiting", "disconnected", "closed")
export type Status = typeof Status.Type

export const TurnStatus = Schema.Literal("completed", "cancelled", "failed")
export type TurnStatus = typeof TurnStatus.Type

export const LastTurn = Schema.Struct({
  turnId: Text,
  promptId: Text,
  status: TurnStatus,
  stopReason: Schema.optional(Text),
  errorText: Schema.optional(Text),
  /** The reason of the failure, or `outcome_unknown` for a turn that a restart cut off. */
  detail: Schema.optional(Text),
  endedAt: Schema.Number,
})
export type LastTurn = typeof LastTurn.Type

export const Enforcement = Schema.Struct({
  policy: Policy,
  label: Schema.Literal("native_policy"),
  isolation: Schema.Literal("unverified"),
  detail: NullableText,
}).annotations({ identifier: "Enforcement" })
export type Enforcement = typeof Enforcement.Type

export const Summary = Schema.Struct({
  sessionId: Text,
  name: Text,
  harness: Text,
  family: Text,
  cwd: Text,
  status: Status,
  stateSeq: Schema.Number,
  unread: Schema.Boolean,
  attached: Schema.Number,
  pendingPermissions: Schema.Number,
  queued: Schema.Number,
  turnCount: Schema.Number,
  lastSeq: Schema.Number,
  title: NullableText,
  lastPrompt: NullableText,
  preview: NullableText,
  model: NullableText,
  currentModeId: NullableText,
  agentSessionId: NullableText,
  policy: Schema.NullOr(Policy),
  rules: Schema.Boolean,
  remoteOrigin: Schema.Boolean,
  tags: Schema.Record({ key: Text, value: Text }),
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
  queue: Schema.Array(
    Schema.Struct({
      promptId: Text,
      turnId: Text,
      client: Text,
      prompt: Text,
      queuedAt: Schema.Number,
      held: Schema.Boolean,
    }),
  ),
  turn: Schema.NullOr(
    Schema.Struct({
      startedAt: Schema.Number,
      client: Text,
      prompt: Text,
      turnId: Text,
      promptId: Text,
      turnSeq: Schema.Number,
    }),
  ),
  lastTurn: Schema.NullOr(LastTurn),
  enforcement: Enforcement,
  moving: NullableText,
  movedTo: Schema.NullOr(JsonObject),
}).annotations({ identifier: "Summary" })
export type Summary = typeof Summary.Type

export const Detail = Schema.Struct({
  ...Summary.fields,
  modes: Schema.NullOr(Modes),
  configOptions: Schema.NullOr(ConfigOptions),
  models: Schema.NullOr(JsonObject),
  agentInfo: Schema.NullOr(JsonObject),
  agentCapabilities: Schema.NullOr(JsonObject),
  usage: Schema.NullOr(JsonObject),
  pending: Schema.Array(Schema.Struct({ permissionId: Text, request: PermissionRequest })),
  rulesJson: Schema.NullOr(Rules),
}).annotations({ identifier: "Detail" })
export type Detail = typeof Detail.Type
