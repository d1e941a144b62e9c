// What is worth telling of a chat. Its size is bounded, whatever the size of the chat.
import * as Schema from "effect/Schema"

const Text = Schema.String
const Count = Schema.NonNegativeInt

/** The user's own words. */
export const Said = Schema.Struct({
  text: Text,
  /** Its place in the chat: how many things the user said after it. */
  back: Count,
  /** The agent's question, when the words are a short answer. */
  asked: Schema.optional(Text),
})
export type Said = typeof Said.Type

export const Message = Schema.Struct({
  role: Schema.Literal("User", "Assistant"),
  text: Text,
  seq: Count,
  /** Bytes that are missing from its start. */
  lost: Count,
})
export type Message = typeof Message.Type

export const Step = Schema.Struct({ text: Text, status: Text })
export type Step = typeof Step.Type

export const Run = Schema.Struct({
  command: Text,
  /** `ok`, `exit 1`, `failed` or `no result`. */
  outcome: Text,
  /** The end of a failure's output. */
  output: Schema.optional(Text),
})
export type Run = typeof Run.Type

export const Digest = Schema.Struct({
  /** The newest messages, newest first. */
  messages: Schema.Array(Message),
  /** The messages before those, and their size with labels and separators. */
  olderMessages: Count,
  olderBytes: Count,
  prompts: Count,
  original: Schema.optional(Said),
  latest: Schema.optional(Said),
  /** The most telling first. */
  instructions: Schema.Array(Said),
  droppedInstructions: Count,
  summary: Schema.optional(Text),
  /** A plan in prose, as plan mode writes it. */
  proposal: Schema.optional(Text),
  plan: Schema.optional(Schema.Array(Step)),
  /** These three are newest first. */
  files: Schema.Array(Text),
  commands: Schema.Array(Run),
  failing: Schema.Array(Run),
  /** How the chat ended. It completes "The previous agent ...". */
  stop: Schema.optional(Text),
  model: Schema.optional(Text),
})
export type Digest = typeof Digest.Type

export const mostFiles = 300

/** The `adopted` record: an outside chat's history, as its store had it at that size. */
export const Adoption = Schema.Struct({
  schema: Schema.Literal("acpmux.adoption.v1"),
  agentSessionId: Text,
  storeBytes: Count,
  digest: Digest,
})
export type Adoption = typeof Adoption.Type

/** The same digest with each of its texts changed. */
export function mapTexts(digest: Digest, change: (text: string) => string): Digest {
  const maybe = (text: string | undefined): string | undefined => text && change(text)
  const said = (words: Said): Said => ({ ...words, text: change(words.text), asked: maybe(words.asked) })
  const run = ({ command, outcome, output }: Run): Run => ({
    command: change(command),
    outcome: change(outcome),
    output: maybe(output),
  })
  return {
    ...digest,
    messages: digest.messages.map((message) => ({ ...message, text: change(message.text) })),
    original: digest.original && said(digest.original),
    latest: digest.latest && said(digest.latest),
    instructions: digest.instructions.map(said),
    summary: maybe(digest.summary),
    proposal: maybe(digest.proposal),
    plan: digest.plan?.map(({ text, status }) => ({ text: change(text), status: change(status) })),
    files: digest.files.map(change),
    commands: digest.commands.map(run),
    failing: digest.failing.map(run),
    stop: maybe(digest.stop),
    model: maybe(digest.model),
  }
}
