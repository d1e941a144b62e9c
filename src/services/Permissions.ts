import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { PermissionOption, PermissionOutcome, PermissionRequest } from "../domain/acp.ts"
import type { Actor } from "../domain/actor.ts"
import type { AccessError, InvalidParams, PermissionRefused, StorageFailed } from "../domain/errors.ts"
import type { JsonObject } from "../domain/json.ts"
import type { Chat } from "./Chats.ts"

interface Answer {
  readonly permissionId: string
  /** Absent cancels. */
  readonly optionId?: string | undefined
  readonly answers?: JsonObject | undefined
}

export interface Decision {
  readonly outcome: PermissionOutcome
  readonly option: PermissionOption | undefined
}

export class Permissions extends Context.Tag("acpmux/Permissions")<
  Permissions,
  {
    /**
     * Records an agent's request, and gives the wait for its decision: by the policy, or by the first client to
     * answer. What cannot be recorded is never allowed.
     */
    readonly ask: (chat: Chat, request: PermissionRequest) => Effect.Effect<Effect.Effect<Decision>>
    readonly respond: (
      chat: Chat,
      answer: Answer,
      actor: Actor,
    ) => Effect.Effect<void, PermissionRefused | InvalidParams | AccessError | StorageFailed>
    readonly cancelAll: (chat: Chat) => Effect.Effect<void, StorageFailed>
    /** While the scope is open, an allow must also pass this check. */
    readonly guardAllows: (
      check: (actor: Actor) => Effect.Effect<void, AccessError>,
    ) => Effect.Effect<void, never, Scope.Scope>
  }
>() {}
