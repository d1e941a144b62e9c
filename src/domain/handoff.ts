// A handoff on the wire.
import * as Schema from "effect/Schema"
import { ChatError } from "./errors.ts"
import { Code } from "./jsonRpc.ts"
import { maybe } from "./decode.ts"
import { Enforcement } from "./summary.ts"

const Text = Schema.String
const Id = Schema.NonEmptyString
const Refs = Schema.Array(Text)

export const Coverage = Schema.Array(
  Schema.Struct({
    item: Schema.Literal("transcript", "tool_output", "plan", "files", "model", "memory", "checkpoint"),
    status: Schema.Literal("included", "summarized", "omitted", "unavailable"),
    detail: Schema.NullOr(Text),
  }),
)
export type Coverage = typeof Coverage.Type

export const CapsuleContext = Schema.Struct({
  fromSeq: Schema.Int,
  toSeq: Schema.Int,
  truncated: Schema.Boolean,
  bytes: Schema.Int,
  totalBytes: Schema.Int,
})
export type CapsuleContext = typeof CapsuleContext.Type

/** How many secrets of each kind were left out. */
export const Redactions = Schema.Record({ key: Text, value: Schema.Int })
export type Redactions = typeof Redactions.Type

export const Checkpoint = Schema.Struct({ ref: Text, attestedBy: Schema.Literal("user"), attestedAt: Text })
export type Checkpoint = typeof Checkpoint.Type

export const HandoffState = Schema.Literal("draft", "starting", "started", "discarded")

const side = { sessionId: Text, name: Text, harness: Text, cwd: Text, coverage: Coverage, enforcement: Enforcement }

export const Handoff = Schema.Struct({
  handoffId: Text,
  handoffKey: Text,
  state: HandoffState,
  revision: Schema.Int,
  source: Schema.Struct({ ...side, seq: Schema.Int }),
  target: Schema.Struct(side),
  capsule: Schema.Struct({
    text: Text,
    maxBytes: Schema.Int,
    memoryRefs: Refs,
    checkpoint: Schema.NullOr(Checkpoint),
    context: CapsuleContext,
    redactions: Redactions,
  }),
  promptId: Schema.NullOr(Text),
  turnId: Schema.NullOr(Text),
  createdAt: Text,
  updatedAt: Text,
}).annotations({ identifier: "Handoff" })
export type Handoff = typeof Handoff.Type

/** Read by hand, because every wrong shape is `checkpoint_unattested`. */
const CheckpointInput = Schema.optional(
  Schema.Unknown.annotations({ description: "{ref, attest: true}. Absent keeps the checkpoint, and null clears it" }),
)

export const PrepareRequest = Schema.Struct({
  sessionId: Id,
  harness: Id,
  handoffKey: Id,
  checkpoint: CheckpointInput,
  memoryRefs: maybe(Refs),
  policy: maybe(Schema.Literal("same", "narrower")),
  /** Treat the key as a series: once its handoff is discarded, or the source has grown, prepare the next. */
  renew: maybe(Schema.Boolean),
})
export type PrepareRequest = typeof PrepareRequest.Type

export const DraftRequest = Schema.Struct({
  handoffId: Id,
  revision: Schema.Int,
  draftKey: Id,
  capsule: Schema.Struct({ text: Text, memoryRefs: maybe(Refs) }),
  checkpoint: CheckpointInput,
})
export type DraftRequest = typeof DraftRequest.Type

export const StartRequest = Schema.Struct({
  handoffId: Id,
  revision: Schema.Int,
  promptId: maybe(Id),
  capsule: maybe(Schema.Struct({ text: maybe(Text), memoryRefs: maybe(Refs) })),
  checkpoint: CheckpointInput,
})
export type StartRequest = typeof StartRequest.Type

export const Receipt = Schema.Struct({
  handoffId: Text,
  targetSessionId: Text,
  promptId: Text,
  turnId: Schema.NullOr(Text),
  outcome: Schema.Literal("started", "already_started"),
})
export type Receipt = typeof Receipt.Type

const codes = {
  source_busy: Code.refused,
  same_harness: Code.invalidParams,
  policy_unmappable: Code.invalidParams,
  key_conflict: Code.invalidParams,
  checkpoint_unattested: Code.invalidParams,
  checkpoint_required: Code.invalidParams,
  checkpoint_failed: Code.refused,
  capsule_too_large: Code.invalidParams,
  stale_revision: Code.refused,
  not_draft: Code.refused,
  discarded: Code.refused,
  already_started: Code.refused,
  not_found: Code.notFound,
}

export class HandoffRefused extends Schema.TaggedError<HandoffRefused>()("HandoffRefused", {
  reason: Schema.Literal(...(Object.keys(codes) as Array<keyof typeof codes>)),
  message: Text,
  handoff: Schema.optional(Handoff),
  limit: Schema.optional(Schema.Int),
  bytes: Schema.optional(Schema.Int),
}) {
  get code(): number {
    return codes[this.reason]
  }
}

export const HandoffError = Schema.Union(HandoffRefused, ChatError)
export type HandoffError = typeof HandoffError.Type
