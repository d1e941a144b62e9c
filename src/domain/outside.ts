import * as Schema from "effect/Schema"

/** A chat in an agent's own store. */
export const OutsideChat = Schema.Struct({
  id: Schema.String,
  family: Schema.String,
  cwd: Schema.String,
  updatedAt: Schema.Number,
  firstPrompt: Schema.String,
})
export type OutsideChat = typeof OutsideChat.Type
