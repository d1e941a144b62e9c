import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Capsule, Purpose } from "../domain/brief/capsule.ts"
import type { Window } from "../domain/brief/recentMessages.ts"
import type { StorageFailed } from "../domain/errors.ts"
import type { TranscriptPage } from "../domain/outside.ts"
import type { Chat } from "./Chats.ts"

/** Tells a chat to an agent that was not there, with no model call and no secret. It never writes to the chat's log. */
export class Capsules extends Context.Tag("acpmux/Capsules")<
  Capsules,
  {
    readonly build: (chat: Chat, purpose: Purpose) => Effect.Effect<Capsule, StorageFailed>
    /** The messages that a capsule had to cut, a capsule's worth at a time. */
    readonly transcript: (chat: Chat, window: Window) => Effect.Effect<TranscriptPage, StorageFailed>
    /** Changes when the conversation grows, also outside acpmux, and for nothing else. */
    readonly fingerprint: (chat: Chat) => Effect.Effect<string, StorageFailed>
  }
>() {}
