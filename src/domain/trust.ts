import * as Schema from "effect/Schema"

export const TrustLevel = Schema.Literal("trusted", "untrusted", "unknown")
export type TrustLevel = typeof TrustLevel.Type

export const TrustStatus = Schema.Struct({
  cwd: Schema.String,
  level: TrustLevel,
  /** What each agent's own record says. */
  harnesses: Schema.Record({ key: Schema.String, value: TrustLevel }),
  /** Whether acpmux has an answer of its own for the folder. */
  decided: Schema.Boolean,
  /** The agent config in the folder that stays off for want of an answer. */
  unanswered: Schema.Array(Schema.String),
})
export type TrustStatus = typeof TrustStatus.Type
