import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { OptionValue } from "../domain/acp.ts"
import type { Actor } from "../domain/actor.ts"
import type { ChatError } from "../domain/errors.ts"
import type { JsonObject } from "../domain/json.ts"
import type { Policy, Rules } from "../domain/policy.ts"
import type { NewSession } from "../harness/newChat.ts"
import type { Chat } from "./Chats.ts"

/** What a chat takes over from the one it continues. */
interface Inheritance {
  readonly nameHint: string
  readonly rules: Rules | undefined
  readonly tags: Readonly<Record<string, string>>
  readonly remoteOrigin: boolean
}

interface TagChange {
  readonly set?: Readonly<Record<string, string>> | undefined
  readonly remove?: ReadonlyArray<string> | undefined
  readonly ttlSeconds?: number | undefined
}

type Change = Effect.Effect<void, ChatError>

/** Creates, configures and ends chats, and refuses whoever may not widen one. */
export class Sessions extends Context.Tag("acpmux/Sessions")<
  Sessions,
  {
    /** The agent is running when it returns. A refusal leaves no chat. */
    readonly create: (request: NewSession, actor: Actor, inherited?: Inheritance) => Effect.Effect<Chat, ChatError>
    /** Ends the turn, withdraws the queue and stops the agent. A later prompt reopens the chat. */
    readonly close: (chat: Chat) => Change
    readonly purge: (chat: Chat) => Change
    /** Has each purge end with this task, for what other services keep of a chat. */
    readonly afterPurge: (task: Effect.Effect<void>) => Effect.Effect<void, never, Scope.Scope>
    readonly tag: (chat: Chat, change: TagChange, actor: Actor) => Change
    readonly setPolicy: (chat: Chat, policy: Policy, actor: Actor) => Change
    readonly setRules: (chat: Chat, rules: Rules | undefined, actor: Actor) => Change
    readonly setMode: (chat: Chat, modeId: string, actor: Actor) => Change
    readonly setOption: (chat: Chat, id: string, value: OptionValue, actor: Actor) => Change
    /** They apply from the agent's next start. An empty list keeps those that the chat has. */
    readonly offerMcpServers: (chat: Chat, servers: ReadonlyArray<JsonObject>, actor: Actor) => Change
    readonly setDraft: (chat: Chat, text: string) => Change
    /** Never fails: a full disk must not keep anyone from reading. */
    readonly markRead: (chat: Chat) => Effect.Effect<void>
  }
>() {}
