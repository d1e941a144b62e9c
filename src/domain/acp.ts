// The parts of ACP that acpmux reads. Everything else in these objects is forwarded untouched.
import * as Schema from "effect/Schema"
import { JsonObject, maybe } from "./decode.ts"

const rest = Schema.Record({ key: Schema.String, value: Schema.Unknown })

export const ContentBlock = Schema.Struct({ type: Schema.String }, rest).pipe(
  Schema.filter((block) => block.type !== "text" || typeof block.text === "string" || "a text block needs text", {
    jsonSchema: {},
  }),
)
export type ContentBlock = typeof ContentBlock.Type

export const Prompt = Schema.Array(ContentBlock)
export type Prompt = typeof Prompt.Type

export const Modes = Schema.Struct(
  { currentModeId: Schema.String, availableModes: Schema.Array(Schema.Struct({ id: Schema.String }, rest)) },
  rest,
)
export type Modes = typeof Modes.Type

export const OptionValue = Schema.Union(Schema.String, Schema.Boolean)
export type OptionValue = typeof OptionValue.Type

export const ConfigOptions = Schema.Array(Schema.Struct({ id: Schema.String, currentValue: Schema.Unknown }, rest))
export type ConfigOptions = typeof ConfigOptions.Type

export const PermissionRequest = Schema.Struct(
  {
    toolCall: JsonObject,
    options: Schema.Array(Schema.Struct({ optionId: Schema.String, kind: Schema.String }, rest)),
  },
  rest,
)
export type PermissionRequest = typeof PermissionRequest.Type
export type PermissionOption = PermissionRequest["options"][number]

export const PermissionOutcome = Schema.Union(
  Schema.Struct({ outcome: Schema.Literal("selected"), optionId: Schema.String, _meta: maybe(JsonObject) }),
  Schema.Struct({ outcome: Schema.Literal("cancelled") }),
)
export type PermissionOutcome = typeof PermissionOutcome.Type

/** What an agent says of a session that it opened. */
export const AgentSession = Schema.Struct({
  sessionId: maybe(Schema.String),
  modes: maybe(Modes),
  configOptions: maybe(ConfigOptions),
  models: maybe(JsonObject),
})
export type AgentSession = typeof AgentSession.Type
