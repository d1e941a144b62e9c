import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Actor } from "../domain/actor.ts"
import type { AuditEntry, ConsentStatus, Surface, ToolUse } from "../domain/consent.ts"
import type { PersonRequired, StorageFailed } from "../domain/errors.ts"
import type { Connection } from "./Caller.ts"

export interface AuditPage {
  readonly entries: ReadonlyArray<AuditEntry>
  readonly unreadableLines: number
}

type Change = Effect.Effect<void, PersonRequired | StorageFailed>

/** The daemon's record of what the person at this machine allows. */
export class Consent extends Context.Tag("acpmux/Consent")<
  Consent,
  {
    /** Never fails: a store that cannot be trusted means joined, nothing granted. */
    readonly status: Effect.Effect<ConsentStatus>
    readonly grant: (surface: Surface, forMs: number | "until_revoked", actor: Actor) => Change
    /** Takes effect before anything is written, and holds even if the write fails. */
    readonly revoke: (surface: Surface, actor: Actor) => Effect.Effect<void, StorageFailed>
    readonly join: (team: string, actor: Actor) => Change
    readonly leave: (actor: Actor) => Change
    readonly refused: (refusal: Omit<AuditEntry, "at" | "event">) => Effect.Effect<void, StorageFailed>
    /** The newest entries, oldest first. */
    readonly log: (limit: number) => Effect.Effect<AuditPage, StorageFailed>

    /** Makes the connection a host: it is told of each change, and may report calls. */
    readonly host: (connection: Connection, actor: Actor) => Effect.Effect<void, PersonRequired>
    /** The status. If that allows the call, the call counts as running from before this answer leaves. */
    readonly beginCall: (host: Connection, id: number, use: ToolUse) => Effect.Effect<ConsentStatus>
    readonly endCall: (host: Connection, id: number, wasStopped: boolean) => Effect.Effect<void>
    /** Whether a request that arrives now may come from keys or clicks of an agent. */
    readonly agentHasKeyboard: () => boolean
  }
>() {}
