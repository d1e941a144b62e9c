import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Prompt } from "../domain/acp.ts"
import type { Actor } from "../domain/actor.ts"
import type { ChatError, StorageFailed } from "../domain/errors.ts"
import type { PromptResult, QueueEdit } from "../domain/turn.ts"
import type { Chat } from "./Chats.ts"

export interface PromptRequest {
  readonly prompt: Prompt
  readonly promptId?: string | undefined
  /** Search the whole log for the `promptId` first. */
  readonly resend?: boolean | undefined
}

/** A prompt that is on disk. */
export interface Ticket {
  readonly promptId: string
  readonly turnId: string
  /** Its place in the queue, from 1, while it waits. */
  readonly position: number | undefined
  readonly duplicate: boolean
  readonly outcome: Effect.Effect<PromptResult, ChatError>
}

/** Runs one turn at a time in each chat. A turn belongs to the daemon, and outlives the client that sent it. */
export class Turns extends Context.Tag("acpmux/Turns")<
  Turns,
  {
    /** A refused prompt is not recorded, and may be sent again under the same `promptId`. */
    readonly submit: (chat: Chat, request: PromptRequest, actor: Actor) => Effect.Effect<Ticket, ChatError>
    /** The turn that a `promptId` got, anywhere in the chat's history. */
    readonly turnIdOf: (chat: Chat, promptId: string) => Effect.Effect<string | undefined, StorageFailed>
    readonly cancel: (chat: Chat) => Effect.Effect<void>
    /** Whether a turn runs, or is about to while its agent starts. */
    readonly isBusy: (chat: Chat) => boolean
    readonly awaitIdle: (chat: Chat) => Effect.Effect<void>
    /** Starts the queue of a chat that was just installed. Any later record that frees a prompt does so by itself. */
    readonly wake: (chat: Chat) => void
    /** Whether the prompt was still waiting, and for `send_now` and `interrupt` how it will be sent. */
    readonly editQueue: (
      chat: Chat,
      edit: QueueEdit,
      actor: Actor,
    ) => Effect.Effect<{ readonly ok: boolean; readonly sent?: "interrupt" | "next" }, ChatError>
    readonly removeQueued: (chat: Chat, promptId: string) => Effect.Effect<boolean, ChatError>
  }
>() {}
