// A handoff as it is stored, and the rules for editing it.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import {
  CapsuleContext,
  Checkpoint,
  Coverage,
  type Handoff,
  HandoffRefused,
  HandoffState,
  Redactions,
} from "./handoff.ts"
import { dig, digText } from "./json.ts"
import { limits } from "./limits.ts"
import { Enforcement } from "./summary.ts"

export const handoffSchema = "acpmux.handoff.v1"

const Text = Schema.String
const Side = Schema.Struct({ sessionId: Text, name: Text, harness: Text, cwd: Text, enforcement: Enforcement })
export type Side = typeof Side.Type

const content = { text: Text, memoryRefs: Schema.Array(Text), checkpoint: Schema.NullOr(Checkpoint) }

export const HandoffRecord = Schema.Struct({
  schema: Schema.Literal(handoffSchema),
  handoffId: Text,
  handoffKey: Text,
  state: HandoffState,
  revision: Schema.Int,
  source: Side,
  sourceSeq: Schema.Int,
  /** The source's conversation and permissions at prepare, to tell whether the capsule is still current. */
  sourceFingerprint: Text,
  target: Side,
  ...content,
  context: CapsuleContext,
  coverage: Coverage,
  redactions: Redactions,
  promptId: Schema.NullOr(Text),
  turnId: Schema.NullOr(Text),
  /** A `web` client has edited or started it, so its turn runs under `web` control, whoever sends it. */
  web: Schema.Boolean,
  createdAt: Text,
  updatedAt: Text,
  drafts: Schema.Array(Schema.Struct({ draftKey: Text, revision: Schema.Int, ...content })),
})
export type HandoffRecord = typeof HandoffRecord.Type

/** A field that is absent stays as it is. `checkpointRef: null` clears the checkpoint. */
export interface Edit {
  readonly text: string | undefined
  readonly memoryRefs: ReadonlyArray<string> | undefined
  readonly checkpointRef: string | null | undefined
}

export const refusal = (reason: HandoffRefused["reason"], message: string, handoff?: Handoff): HandoffRefused =>
  new HandoffRefused({ reason, message, ...(handoff && { handoff }) })

export function readEdit(
  capsule: Partial<Pick<Edit, "text" | "memoryRefs">> | undefined,
  checkpoint: unknown,
): Either.Either<Edit, HandoffRefused> {
  const limit = limits.capsuleBytes
  const bytes = Buffer.byteLength(capsule?.text ?? "")
  if (bytes > limit) {
    const message = `the capsule is ${bytes} bytes, and the limit is ${limit}`
    return Either.left(new HandoffRefused({ reason: "capsule_too_large", message, limit, bytes }))
  }
  const edit = { text: capsule?.text, memoryRefs: capsule?.memoryRefs }
  if (checkpoint === undefined || checkpoint === null) return Either.right({ ...edit, checkpointRef: checkpoint })
  const checkpointRef = digText(checkpoint, "ref")?.trim()
  return checkpointRef && dig(checkpoint, "attest") === true
    ? Either.right({ ...edit, checkpointRef })
    : Either.left(
        refusal("checkpoint_unattested", "a checkpoint needs a ref and attest: true (--checkpoint REF --attest)"),
      )
}

export const attest = (ref: string | null, now: string): Checkpoint | null =>
  ref === null ? null : { ref, attestedBy: "user", attestedAt: now }

/** The same record if the edit changes nothing, else the next revision. */
export function applyEdit(record: HandoffRecord, edit: Edit, now: string): HandoffRecord {
  const { text = record.text, memoryRefs = record.memoryRefs, checkpointRef } = edit
  const keepsCheckpoint = checkpointRef === undefined || checkpointRef === (record.checkpoint?.ref ?? null)
  const keepsRefs = JSON.stringify(memoryRefs) === JSON.stringify(record.memoryRefs)
  if (keepsCheckpoint && keepsRefs && text === record.text) return record
  const checkpoint = keepsCheckpoint ? record.checkpoint : attest(checkpointRef, now)
  return { ...record, text, memoryRefs, checkpoint, revision: record.revision + 1, updatedAt: now }
}

export function rememberDraft(record: HandoffRecord, draftKey: string): HandoffRecord {
  const { revision, text, memoryRefs, checkpoint } = record
  return { ...record, drafts: [...record.drafts.slice(-7), { draftKey, revision, text, memoryRefs, checkpoint }] }
}

export function presentHandoff(record: HandoffRecord, live: (side: Side) => Side): Handoff {
  const { handoffId, handoffKey, state, revision, text, memoryRefs, checkpoint, context, redactions } = record
  const coverage: Coverage = [
    ...record.coverage,
    { item: "memory", status: memoryRefs.length > 0 ? "included" : "omitted", detail: memoryRefs.join(", ") || null },
    { item: "checkpoint", status: checkpoint === null ? "omitted" : "included", detail: checkpoint?.ref ?? null },
  ]
  return {
    handoffId,
    handoffKey,
    state,
    revision,
    source: { ...live(record.source), seq: record.sourceSeq, coverage },
    target: { ...live(record.target), coverage },
    capsule: { text, maxBytes: limits.capsuleBytes, memoryRefs, checkpoint, context, redactions },
    promptId: record.promptId,
    turnId: record.turnId,
    createdAt: record.createdAt,
    updatedAt: record.updatedAt,
  }
}

/** The two texts of the first prompt. */
export function firstMessage({ text, checkpoint, memoryRefs }: HandoffRecord): Array<string> {
  const memory = memoryRefs.length === 0 ? "" : `\nMemory references: ${memoryRefs.join(", ")}`
  return [text, `Checkpoint: ${checkpoint?.ref} (attested by the user at ${checkpoint?.attestedAt})${memory}`]
}
