import * as Schema from "effect/Schema"
import { Prompt } from "./acp.ts"
import { maybe } from "./decode.ts"

const rest = Schema.Record({ key: Schema.String, value: Schema.Unknown })

export const PromptResult = Schema.Struct(
  {
    stopReason: Schema.String,
    _meta: Schema.Struct(
      {
        acpmux: Schema.Struct({
          promptId: Schema.String,
          turnId: Schema.String,
          turnSeq: Schema.optional(Schema.Number),
          withdrawn: Schema.optional(Schema.Boolean),
          /** Set when the answer comes from the log, with how that earlier turn ended. */
          duplicate: Schema.optional(Schema.Boolean),
          status: Schema.optional(Schema.String),
          detail: Schema.optional(Schema.String),
        }),
      },
      rest,
    ),
  },
  rest,
)
export type PromptResult = typeof PromptResult.Type

export const QueueEdit = Schema.Struct({
  op: Schema.Literal("update", "move", "send_now", "interrupt", "resume"),
  promptId: maybe(Schema.String),
  prompt: maybe(Prompt),
  text: maybe(Schema.String),
  index: maybe(Schema.NonNegativeInt),
})
export type QueueEdit = typeof QueueEdit.Type
