import * as Schema from "effect/Schema"
import { policies } from "./policy.ts"

export const Policy = Schema.Literal(...policies).annotations({
  message: () => ({ message: `must be one of ${policies.join(", ")}`, override: true }),
})
export type Policy = typeof Policy.Type

/** A policy as people may write it. */
export const PolicyInput = Schema.Union(
  Policy,
  Schema.transformLiteral("yolo", "approve-all"),
  Schema.transformLiteral("accept-edits", "approve-edits"),
).annotations({ message: () => ({ message: `must be one of ${policies.join(", ")}`, override: true }) })

const Verdict = Schema.Literal("approve", "deny", "ask")

const Patterns = Schema.optional(Schema.Array(Schema.String))

export const Rules = Schema.Struct({
  autoApprove: Patterns,
  autoDeny: Patterns,
  ask: Patterns,
  default: Schema.optional(Verdict),
}).annotations({ parseOptions: { onExcessProperty: "error" } })
export type Rules = typeof Rules.Type
