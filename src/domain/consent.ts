// Who may see and drive this machine's screen, and the one rule that every hop applies.
import * as Schema from "effect/Schema"
import { surfaces } from "./surfaces.ts"
import { dig } from "./json.ts"

export const Surface = Schema.Literal(...surfaces)
export type Surface = typeof Surface.Type

export const isSurface = (value: unknown): value is Surface => value === "screen" || value === "control"

const Grant = Schema.Literal("none", "granted")

/** All that a hop needs in order to decide. */
export interface Verdict {
  readonly consentRequired: boolean
  readonly consent: Readonly<Record<Surface, typeof Grant.Type>>
}

/** What every failure reads as. */
export const nothingGranted: Verdict = { consentRequired: true, consent: { screen: "none", control: "none" } }

const isGrant = (value: unknown): value is typeof Grant.Type => value === "none" || value === "granted"

/** Undefined unless all three fields are spelled exactly. Other keys are left behind. */
export function readVerdict(status: unknown): Verdict | undefined {
  const consentRequired = dig(status, "consentRequired")
  const screen = dig(status, "consent", "screen")
  const control = dig(status, "consent", "control")
  return typeof consentRequired === "boolean" && isGrant(screen) && isGrant(control)
    ? { consentRequired, consent: { screen, control } }
    : undefined
}

/** The grant that a tool lacks, if any. One that needs `control` needs `screen` as well. */
export function missingSurface({ consentRequired, consent }: Verdict, needs: Surface): Surface | undefined {
  if (!consentRequired) return undefined
  if (consent.screen !== "granted") return "screen"
  return consent[needs] === "granted" ? undefined : needs
}

/** Whether a tool must stop when a grant is withdrawn. */
export const reliesOn = (needs: Surface, withdrawn: Surface): boolean => withdrawn === "screen" || needs === "control"

/** Milliseconds. Each hop gives up before the one that asked it does. */
export const deadlines = { bridge: 2000, helper: 1500, host: 1200 } as const

export const defaultGrantMs = 12 * 3_600_000

export const maxLabelLength = 100
export const Label = Schema.NonEmptyString.pipe(Schema.maxLength(maxLabelLength))
export const TeamName = Label.pipe(Schema.pattern(/\S/, { message: () => "Expected a name that is not blank" }))

/** A tool call as it is shown and logged. Its arguments and its result never leave the helper. */
export const ToolUse = Schema.Struct({ tool: Label, surface: Surface, caller: Label })
export type ToolUse = typeof ToolUse.Type

export const Grants = Schema.Struct({
  screen: Grant,
  control: Grant,
  grantedAt: Schema.optional(Schema.String.annotations({ description: "Unix ms of the latest grant" })),
})

const Expiry = Schema.NullOr(Schema.Number)

export const ConsentStatus = Schema.Struct({
  consentRequired: Schema.Boolean,
  consent: Grants,
  lastRefusal: Schema.NullOr(
    Schema.Struct({
      event: Schema.Literal("consent_refused"),
      code: Schema.Literal("consent_required"),
      surface: Surface,
      at: Schema.Number,
    }),
  ),
  team: Schema.NullOr(Schema.String),
  expiresAt: Schema.Struct({ screen: Expiry, control: Expiry }),
  inUse: Schema.Array(ToolUse),
  hosted: Schema.Boolean.annotations({ description: "Whether `acpmux desktop` is connected" }),
  problem: Schema.NullOr(Schema.String).annotations({ description: "Why the store is not trusted" }),
})
export type ConsentStatus = typeof ConsentStatus.Type

export const AuditEntry = Schema.Struct({
  at: Schema.Number,
  event: Schema.Literal("join", "leave", "grant", "revoke", "expiry", "call", "stop", "refusal"),
  surface: Schema.optional(Surface),
  tool: Schema.optional(Schema.String),
  caller: Schema.optional(Schema.String),
  team: Schema.optional(Schema.String),
  expiresAt: Schema.optional(Expiry),
})
export type AuditEntry = typeof AuditEntry.Type
