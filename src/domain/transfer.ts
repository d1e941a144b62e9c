// acpmux.transfer.v1: what the two daemons of a move say, and how they refuse.
import * as Schema from "effect/Schema"
import { ChatError } from "./errors.ts"
import { Code } from "./jsonRpc.ts"
import { JsonObject, maybe } from "./decode.ts"
import { Summary } from "./summary.ts"

export const transferSchema = "acpmux.transfer.v1"

const MiB = 1024 * 1024

export const transferLimits = {
  files: 10_000,
  bytes: 4096 * MiB,
  guardedStoreFiles: 8,
  guardedStoreBytes: 1024 * MiB,
  pageBytes: 4 * MiB,
  fromBytes: 4096,
  /** session.json, without the draft. */
  settingsBytes: MiB,
  /** Queued prompts and open permission requests, at any one point of a log. */
  waitingBytes: 128 * MiB,
  roots: 16,
} as const

export class TransferRefused extends Schema.TaggedError<TransferRefused>()("TransferRefused", {
  reason: Schema.Literal(
    "transfer.busy",
    "transfer.unknown",
    "transfer.read",
    "transfer.closed",
    "transfer.epoch",
    "transfer.stale_epoch",
    "transfer.size",
    "transfer.forgotten",
    "transfer.data",
    "transfer.offset",
    "transfer.incomplete",
    "transfer.checksum",
    "transfer.guard",
    "transfer.path",
    "transfer.native",
    "transfer.harness",
    "transfer.family",
    "transfer.cwd",
    "transfer.policy",
    "transfer.mode",
    "transfer.schema",
    "transfer.from",
    "transfer.session",
    "transfer.exists",
  ),
  message: Schema.String,
  /** The move that the chat is in, or null, when the request named another. */
  transferId: Schema.optional(Schema.NullOr(Schema.String)),
  epoch: Schema.optional(Schema.Number),
  /** Where to resume a file. */
  size: Schema.optional(Schema.Number),
  path: Schema.optional(Schema.String),
  harness: Schema.optional(Schema.String),
}) {
  get code(): number {
    return this.reason === "transfer.unknown" && this.transferId === undefined ? Code.notFound : Code.refused
  }
}

export const refusal = (
  reason: TransferRefused["reason"],
  message: string,
  data: Partial<Pick<TransferRefused, "transferId" | "epoch" | "size" | "path" | "harness">> = {},
): TransferRefused => new TransferRefused({ reason, message, ...data })

export class CwdMissing extends Schema.TaggedError<CwdMissing>()("CwdMissing", {
  reason: Schema.tag("cwd_missing"),
  message: Schema.String,
  cwd: Schema.String,
}) {
  readonly code: number = Code.invalidParams
}

export const TransferError = Schema.Union(TransferRefused, CwdMissing, ChatError)
export type TransferError = typeof TransferError.Type

const Text = Schema.String
const Texts = Schema.Array(Text)
const Flag = maybe(Schema.Boolean)

/** An id that becomes a file name. */
export const PlainId = Text.pipe(
  Schema.pattern(/^\w[\w.-]{0,127}$/, {
    message: () => "must be 1 to 128 letters, digits, dots, dashes or underscores",
  }),
)

export const Guard = Schema.Struct({
  control: Schema.Literal("peer", "web"),
  roots: Texts.pipe(Schema.minItems(1), Schema.maxItems(transferLimits.roots)),
}).annotations({ parseOptions: { onExcessProperty: "error" } })
export type Guard = typeof Guard.Type

export const BundleFile = Schema.Struct({
  path: Text,
  size: Schema.NonNegativeInt,
  sha256: Schema.optional(Text.pipe(Schema.pattern(/^[0-9a-f]{64}$/))),
})
export type BundleFile = typeof BundleFile.Type

/** What a receiver needs of begin's answer. */
export const Manifest = Schema.Struct({
  schema: Text,
  transferId: PlainId,
  sessionId: PlainId,
  epoch: Schema.optional(Schema.Unknown),
  files: Schema.Array(BundleFile),
  session: Schema.Struct({ harness: Text }),
  /** With `direct`: the source's folder that holds each file but session.json. Only `size` bytes of a file count. */
  directory: Schema.optional(Text),
})
export type Manifest = typeof Manifest.Type

/** Begin's answer. */
export const Offer = Schema.Struct({
  ...Manifest.fields,
  epoch: Schema.Int,
  session: Summary,
  /** A turn was stopped, and a prompt to carry on heads the queue. */
  continues: Schema.Boolean,
  /** What stays behind, as sentences for the person. */
  notes: Texts,
})
export type Offer = typeof Offer.Type

/** What begin would answer, without checksums, and the session.json that would travel to a guard. */
export const Plan = Schema.Struct({ manifest: Offer, sessionFile: JsonObject })
export type Plan = typeof Plan.Type

/** Checked against the move's own when present. */
const epoch = Schema.optional(Schema.Unknown)
const sessionKey = Schema.NonEmptyString.annotations({ description: "An id, a name, or a unique prefix of either" })

export const BeginRequest = Schema.Struct({
  sessionId: sessionKey,
  interrupt: Flag,
  /** A turn that `interrupt` stops is taken up again wherever the chat next runs. */
  carryOn: Flag,
  /** Where it goes. It is kept for `transfer_status`, and the watchdog asks `to.socket`. */
  to: maybe(JsonObject),
  /** The mover reads the files from `directory` itself, and then session.json with `transfer_read`. */
  direct: Flag,
  /** Leave out the session env and the MCP servers: they may hold secrets, and a guard drops them anyway. */
  guarded: Flag,
})
export type BeginRequest = typeof BeginRequest.Type

export const MoveRef = Schema.Struct({ transferId: Text, epoch })
export type MoveRef = typeof MoveRef.Type

export const ReadRequest = Schema.Struct({
  ...MoveRef.fields,
  path: Text,
  offset: maybe(Schema.NonNegativeInt),
  limit: maybe(Schema.Int),
})
export type ReadRequest = typeof ReadRequest.Type

export const FilePage = Schema.Struct({ data: Text, next: Schema.Int, eof: Schema.Boolean })
export type FilePage = typeof FilePage.Type

export const EndRequest = Schema.Struct({ sessionId: sessionKey, ...MoveRef.fields, to: maybe(JsonObject) })
export type EndRequest = typeof EndRequest.Type

/** Anything may arrive here, so that a bad guard is refused as `transfer.guard`. */
const guard = Schema.optional(Schema.Unknown.annotations({ description: '{control: "peer" | "web", roots: [...]}' }))

export const ReceiveRequest = Schema.Struct({
  manifest: Manifest,
  guard,
  /** Take up an earlier receive of this chat under the same guard, and answer `held` and `directory`. */
  resume: Flag,
})
export type ReceiveRequest = typeof ReceiveRequest.Type

export const Reception = Schema.Struct({
  receiveId: Text,
  sessionId: Text,
  guarded: Schema.optional(Schema.Literal(true)),
  /** The bytes already here, for each path that has some. */
  held: Schema.optional(Schema.Record({ key: Text, value: Schema.Int })),
  /** Appending to a manifest path under this folder is the same as `transfer_write`. Its subfolders exist. */
  directory: Schema.optional(Text),
})
export type Reception = typeof Reception.Type

export const WriteRequest = Schema.Struct({
  receiveId: Text,
  epoch,
  path: Text,
  offset: Schema.NonNegativeInt,
  data: Text,
})
export type WriteRequest = typeof WriteRequest.Type

const placement = { cwd: maybe(Text), name: maybe(Text) }

export const PrecheckRequest = Schema.Struct({
  receiveId: Text,
  epoch,
  /** What finish is expected to find in session.json. */
  sessionFile: JsonObject,
  cwd: placement.cwd,
})
export type PrecheckRequest = typeof PrecheckRequest.Type

export const FinishRequest = Schema.Struct({
  receiveId: Text,
  epoch,
  ...placement,
  from: Schema.optional(Schema.Unknown),
  /** In a folder that is not trusted yet, hold the prompts that need trust, where dispatch would refuse them. */
  holdUntrusted: Flag,
})
export type FinishRequest = typeof FinishRequest.Type

export const Arrival = Schema.Struct({
  nativeRestored: Schema.Int,
  /** What the guard took out of the agent's store: how many of each kind. */
  dropped: Schema.Record({ key: Text, value: Schema.Int }),
  /** What else changed, as sentences for the person. */
  notes: Texts,
})
export type Arrival = typeof Arrival.Type

export const Landing = Schema.Struct({ ...Summary.fields, arrival: Arrival })
export type Landing = typeof Landing.Type

export const CheckRequest = Schema.Struct({
  ...Plan.fields,
  manifest: Manifest,
  guard,
  ...placement,
  /** The mover will create the folder, so it and the roots may be missing for now. */
  createsCwd: Flag,
})
export type CheckRequest = typeof CheckRequest.Type

export const Forecast = Schema.Struct({ cwd: Text, replacesCopy: Schema.Boolean, notes: Texts })
export type Forecast = typeof Forecast.Type

export const StatusRequest = Schema.Struct({
  sessionId: sessionKey,
  /** Asks whether this move has landed here. Unlike `transfer_forget`, a "no" is not final. */
  transferId: maybe(PlainId),
  /** A chat whose folder lies outside these is `absent`. */
  roots: maybe(Texts),
})
export type StatusRequest = typeof StatusRequest.Type

export const MoveStatus = Schema.Struct({
  state: Schema.Literal("absent", "live", "moving", "moved"),
  session: Schema.optional(Summary),
  /** The move that has frozen the chat, or that took it away. */
  transferId: Schema.optional(Text),
  to: Schema.optional(JsonObject),
  /** While `moving`: begin's answer again. It is missing if begin was cut short, and then nothing can have landed. */
  manifest: Schema.optional(Offer),
  landed: Schema.optional(Schema.Boolean),
})
export type MoveStatus = typeof MoveStatus.Type
