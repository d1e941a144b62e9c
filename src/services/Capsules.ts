import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StorageFailed } from "../domain/errors.ts"
import type { CapsuleContext, Coverage, Redactions } from "../domain/handoff.ts"
import type { Chat } from "./Chats.ts"

export interface Capsule {
  /** At most 65,536 bytes of UTF-8. */
  readonly text: string
  readonly context: CapsuleContext
  /** `transcript`, `tool_output`, `plan`, `files` and `model`, in that order. */
  readonly coverage: Coverage
  readonly redactions: Redactions
}

/** Tells a chat to an agent that was not there, with no model call. It never writes to the chat's log. */
export class Capsules extends Context.Tag("acpmux/Capsules")<
  Capsules,
  {
    /** A `handoff` is for another agent; `priming` is for a fresh session of the chat's own. */
    readonly build: (chat: Chat, purpose: "handoff" | "priming") => Effect.Effect<Capsule, StorageFailed>
    /** Changes when the conversation grows, also outside acpmux, and for nothing else. */
    readonly fingerprint: (chat: Chat) => Effect.Effect<string, StorageFailed>
  }
>() {}
