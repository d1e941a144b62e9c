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

/** Some messages of a chat, redacted, and how many there are before them. */
export const TranscriptPage = Schema.Struct({ text: Schema.String, messages: Schema.Int, earlier: Schema.Int })
export type TranscriptPage = typeof TranscriptPage.Type
