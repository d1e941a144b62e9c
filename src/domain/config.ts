import * as Schema from "effect/Schema"
import { HostRule } from "./hosts.ts"
import { PolicyInput } from "./policySchema.ts"

const table = <A, I>(value: Schema.Schema<A, I>) => Schema.optional(Schema.Record({ key: Schema.String, value }))
const OptionalText = Schema.optional(Schema.String)
const Texts = Schema.Array(Schema.String)
const Seconds = Schema.optional(Schema.Number.pipe(Schema.positive()))
const Argv = Schema.NonEmptyArray(Schema.String)

export const Env = Schema.Record({ key: Schema.String, value: Schema.String })
export type Env = typeof Env.Type

/** What a request, a preset, a profile and a family's defaults can each choose, in that precedence. */
const choices = { model: OptionalText, effort: OptionalText, policy: Schema.optional(PolicyInput) }

export const ProfileConfig = Schema.Struct({
  argv: Argv,
  env: Schema.optional(Env),
  family: OptionalText,
  kind: Schema.optional(Schema.Literal("acp", "terminal")),
  description: OptionalText,
  models: Schema.optional(
    Schema.Array(Schema.Union(Schema.String, Schema.Struct({ id: Schema.String, name: OptionalText }))),
  ),
  ...choices,
})
export type ProfileConfig = typeof ProfileConfig.Type

/** An unknown key is an error: a misspelt `permissionPolicy` must not quietly give a wider one. */
export const Config = Schema.Struct({
  harnesses: table(ProfileConfig),
  defaultHarness: OptionalText,
  permissionPolicy: Schema.optional(PolicyInput),
  webAskingModes: table(Texts),
  defaults: table(Schema.Struct({ prefer: Schema.optional(Texts), ...choices })),
  presets: table(Schema.Struct({ harness: OptionalText, env: Schema.optional(Env), ...choices })),
  agents: Schema.optional(Schema.Struct({ idleSeconds: Seconds, startSeconds: Seconds })),
  store: Schema.optional(
    Schema.Struct({
      mode: Schema.optional(Schema.Literal("local", "memory")),
      segmentBytes: Schema.optional(Schema.Int.pipe(Schema.positive())),
    }),
  ),
  websocket: Schema.optional(
    Schema.Struct({
      listen: OptionalText,
      token: Schema.NonEmptyString,
      allowedOrigins: Schema.optional(Texts),
    }),
  ),
  sandbox: Schema.optional(
    Schema.Struct({
      allowHosts: Schema.optional(Schema.Array(HostRule)),
      allowRead: Schema.optional(Texts),
      allowCommits: Schema.optional(Schema.Boolean),
    }),
  ),
  computerUse: Schema.optional(
    Schema.Struct({ driver: Schema.optional(Schema.Struct({ argv: Argv, env: Schema.optional(Env) })) }),
  ),
}).annotations({ parseOptions: { onExcessProperty: "error" } })
export type Config = typeof Config.Type
