import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Actor } from "../domain/actor.ts"
import type { AgentFailed, ChatError } from "../domain/errors.ts"
import type { OutsideChat } from "../domain/outside.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import type { Chat } from "./Chats.ts"

/** Chats begun in an agent's own CLI. Their files are only read. */
export class OutsideChats extends Context.Tag("acpmux/OutsideChats")<
  OutsideChats,
  {
    /** Newest first, without those that an acpmux chat already holds. */
    readonly list: (cwd?: string) => Effect.Effect<ReadonlyArray<OutsideChat>>
    /** The acpmux chat for an id, name or prefix; an outside chat gets one on first use. It starts no agent. */
    readonly adopt: (key: string, actor: Actor) => Effect.Effect<Chat, ChatError>
    /** The newest chat in a folder, of acpmux or outside it, that is not of this agent's family. */
    readonly newestIn: (
      cwd: string,
      exceptHarness: string,
      actor: Actor,
    ) => Effect.Effect<{ readonly chat: Chat; readonly talkedAt: number }, ChatError>
    /** Refuses while the agent's own CLI has the chat's store open. */
    readonly requireNoOtherWriter: (file: SessionFile) => Effect.Effect<void, AgentFailed>
    /** Whether the user has prompted the chat in the agent's own CLI since its last turn here. */
    readonly wentOnOutside: (file: SessionFile) => Effect.Effect<boolean>
  }
>() {}
