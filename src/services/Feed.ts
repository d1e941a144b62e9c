import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StorageFailed } from "../domain/errors.ts"
import type { Detail, Summary } from "../domain/summary.ts"
import type { Connection } from "./Caller.ts"
import type { Chat } from "./Chats.ts"

export interface Interest {
  /** `acp` is a plain ACP client: it also gets `session/request_permission`. `events` gets records alone. */
  readonly style: "acp" | "updates" | "events"
  readonly kinds?: ReadonlyArray<string> | undefined
}

/** What clients see of chats. A slow client delays nobody: it falls behind and is caught up from the log. */
export class Feed extends Context.Tag("acpmux/Feed")<
  Feed,
  {
    readonly summary: (chat: Chat) => Summary
    readonly detail: (chat: Chat) => Detail
    /** Follows the chat after `afterSeq`, in place of any earlier interest of this connection. */
    readonly attach: (chat: Chat, connection: Connection, interest: Interest, afterSeq: number) => Effect.Effect<void>
    /** Attaches a plain ACP client, unless it is attached already. */
    readonly join: (chat: Chat, connection: Connection) => Effect.Effect<void>
    /** While the scope is open, this prompt is not echoed to the connection that sends it. */
    readonly sending: (connection: Connection, promptId: string) => Effect.Effect<unknown, never, Scope.Scope>
    /** Repeats the agent's slash commands, which it may have listed before the client joined. */
    readonly sendCommands: (chat: Chat, connection: Connection) => Effect.Effect<void>
    /** Sends the whole history as `session/update`, then attaches a plain ACP client. */
    readonly replay: (chat: Chat, connection: Connection) => Effect.Effect<void, StorageFailed>
    readonly detach: (chat: Chat, connection: Connection) => void
    readonly watch: (connection: Connection, enabled: boolean) => Effect.Effect<void>
    /** Waits until the connection was sent all of the chat so far, so that a reply never overtakes its updates. */
    readonly caughtUp: (chat: Chat, connection: Connection) => Effect.Effect<void>
    readonly attachedCount: (chat: Chat) => number
    /** Calls back for each plain ACP client of the chat, present or future, until the returned function is called. */
    readonly eachAcpClient: (chat: Chat, visit: (connection: Connection) => void) => () => void
    readonly announcePurge: (chat: Chat) => void
  }
>() {}
