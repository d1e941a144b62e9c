import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { OptionValue, Prompt } from "../domain/acp.ts"
import type { AgentFailed, InvalidParams, LaunchError, StorageFailed } from "../domain/errors.ts"
import type { JsonObject } from "../domain/json.ts"
import type { Chat } from "./Chats.ts"

/** A running agent with the chat's session open. */
export interface Agent {
  /** Sends the prompt at once, and gives the wait for the turn's end. */
  readonly prompt: (prompt: Prompt) => Effect.Effect<Effect.Effect<JsonObject, AgentFailed | StorageFailed>>
  readonly cancel: Effect.Effect<void>
  /** Fails unless the agent then is in that mode. */
  readonly setMode: (modeId: string) => Effect.Effect<void, AgentFailed | InvalidParams | StorageFailed>
  readonly setOption: (
    id: string,
    value: OptionValue,
  ) => Effect.Effect<void, AgentFailed | InvalidParams | StorageFailed>
}

/** Agent processes: at most one for a chat, started on demand and stopped when idle. */
export class Agents extends Context.Tag("acpmux/Agents")<
  Agents,
  {
    /** The chat's agent in a verified mode, started if need be. It does not count as idle while the scope is open. */
    readonly use: (chat: Chat) => Effect.Effect<Agent, LaunchError, Scope.Scope>
    /** Returns once the process is gone, so its store is complete. */
    readonly stop: (chat: Chat) => Effect.Effect<void>
    /** Whether the running agent was given an `allow_always`. */
    readonly holdsGrant: (chat: Chat) => boolean
    readonly liveCount: () => number
  }
>() {}

/** Notes running agents on disk, so that the next daemon can end those that a killed one left behind. */
export class AgentLedger extends Context.Tag("acpmux/AgentLedger")<
  AgentLedger,
  { readonly enter: (pid: number) => Effect.Effect<void>; readonly leave: (pid: number) => Effect.Effect<void> }
>() {}
