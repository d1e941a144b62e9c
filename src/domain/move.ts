// What the two ends of a move tell the mover. Either end may be on a machine that is not trusted.
import * as Schema from "effect/Schema"
import { Code } from "./jsonRpc.ts"
import { Guard, Landing, Offer, PlainId, Plan, TransferError } from "./transfer.ts"
import { Pack, Stock, Subpath, Work, WorkRefused } from "./work.ts"

export const pageBytes = 4 << 20
export const pagesInFlight = 3

/** The pack travels under this path, beside the files of the chat's bundle. */
export const packPath = ":pack"

export class MoveRefused extends Schema.TaggedError<MoveRefused>()("MoveRefused", {
  reason: Schema.Literal(
    "move.control",
    "move.folder",
    "move.elsewhere",
    "move.unsettled",
    "move.protocol",
    "move.page",
    "move.daemon",
  ),
  message: Schema.String,
}) {
  readonly code: number = Code.refused
}

export const moveRefusal = (reason: MoveRefused["reason"], message: string): MoveRefused =>
  new MoveRefused({ reason, message })

export const outOfOrder = (): MoveRefused => moveRefusal("move.protocol", "a step of the move came out of order")

export const EndError = Schema.Union(MoveRefused, WorkRefused, TransferError)
export type EndError = typeof EndError.Type

const Text = Schema.String
const Texts = Schema.Array(Text)
const Label = Text.pipe(Schema.maxLength(500))

/** Where a move goes. A move is taken up again only towards the same `key`. */
export const Address = Schema.Struct({ key: Label, host: Label })
export type Address = typeof Address.Type & { readonly socket?: string }

export const MoveId = Schema.Struct({ sessionId: PlainId, transferId: PlainId })
export type MoveId = typeof MoveId.Type

export const Whereabouts = Schema.Struct({
  sessionId: PlainId,
  name: Text,
  state: Schema.Literal("live", "moving", "moved"),
})
export type Whereabouts = typeof Whereabouts.Type

/** The move that has frozen the chat, or that took it away. */
export const EarlierMove = Schema.Struct({ transferId: PlainId, canResume: Schema.Boolean })
export type EarlierMove = typeof EarlierMove.Type

/** All that would travel. */
export const Outline = Schema.Struct({
  plan: Plan,
  /** The chat's folder, from the home. Null for one outside it. */
  homePath: Schema.NullOr(Subpath),
  work: Schema.NullOr(Work),
  /** What stays behind, as sentences for the person. */
  notes: Texts,
})
export type Outline = typeof Outline.Type

/** What the person asks of the target. */
export const Wishes = Schema.Struct({
  cwd: Schema.optional(Text),
  name: Schema.optional(Text),
  control: Schema.optional(Schema.Literal("web", "peer", "none")),
  roots: Texts,
})
export type Wishes = typeof Wishes.Type

export const Placement = Schema.Struct({
  cwd: Text,
  guard: Schema.NullOr(Guard),
  /** Null when no work travels. */
  stock: Schema.NullOr(Stock),
  notes: Texts,
  /** The sender's key can run nothing else there. */
  isGuest: Schema.optional(Schema.Boolean),
})
export type Placement = typeof Placement.Type

/** The frozen chat, and its work as it was once the agent had stopped. */
export const Cargo = Schema.Struct({
  manifest: Offer,
  git: Schema.NullOr(Schema.Struct({ work: Work, pack: Pack })),
})
export type Cargo = typeof Cargo.Type

export const PageRef = Schema.Struct({
  path: Text,
  offset: Schema.NonNegativeInt,
  length: Schema.Int.pipe(Schema.between(1, pageBytes)),
})
export type PageRef = typeof PageRef.Type

/** The bytes that have arrived, by path. */
export const Held = Schema.Record({ key: Text, value: Schema.NonNegativeInt })
export type Held = typeof Held.Type

export const Receipt = Schema.Struct({
  chat: Landing,
  files: Schema.NullOr(
    Schema.Struct({
      recoveryRef: Schema.NullOr(Text),
      /** The files that arrived changed, and that agents, editors or git take orders from. */
      steering: Texts,
    }),
  ),
})
export type Receipt = typeof Receipt.Type

export const filesOf = ({ manifest, git }: Cargo): ReadonlyArray<{ readonly path: string; readonly size: number }> =>
  git === null ? manifest.files : [{ path: packPath, size: git.pack.size }, ...manifest.files]
