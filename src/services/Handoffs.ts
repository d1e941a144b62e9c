import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Actor } from "../domain/actor.ts"
import type { DraftRequest, Handoff, HandoffError, PrepareRequest, Receipt, StartRequest } from "../domain/handoff.ts"
import type { Damage } from "./Chats.ts"
import type { GitCheckpoint } from "./Git.ts"

/** Pairs a chat with a new one on another agent, and delivers its first message once. It never writes to the source. */
export class Handoffs extends Context.Tag("acpmux/Handoffs")<
  Handoffs,
  {
    readonly prepare: (request: PrepareRequest, actor: Actor) => Effect.Effect<Handoff, HandoffError>
    readonly get: (handoffId: string) => Effect.Effect<Handoff, HandoffError>
    /** The handoff that the chat is the target of, else its newest one as the source that was not discarded. */
    readonly ofSession: (sessionKey: string) => Effect.Effect<Handoff | null, HandoffError>
    readonly draft: (request: DraftRequest, actor: Actor) => Effect.Effect<Handoff, HandoffError>
    /** Snapshots the source's folder, once. Null outside git. */
    readonly checkpoint: (handoffId: string) => Effect.Effect<GitCheckpoint | null, HandoffError>
    readonly start: (request: StartRequest, actor: Actor) => Effect.Effect<Receipt, HandoffError>
    readonly discard: (handoffId: string) => Effect.Effect<void, HandoffError>
    readonly damage: Effect.Effect<ReadonlyArray<Damage>>
  }
>() {}
