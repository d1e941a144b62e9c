import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Actor } from "../domain/actor.ts"
import type { AccessError, InvalidParams, StorageFailed, TrustRequired } from "../domain/errors.ts"
import type { TrustLevel, TrustStatus } from "../domain/trust.ts"
import type { Damage } from "./Chats.ts"

/** Whether a folder's own agent config may load: by our record for it, else by the agent's. */
export class Trust extends Context.Tag("acpmux/Trust")<
  Trust,
  {
    readonly status: (cwd: string) => Effect.Effect<TrustStatus, InvalidParams | StorageFailed>
    /** Never fails: a record that cannot be read trusts nothing. */
    readonly levelFor: (cwd: string, family: string | undefined) => Effect.Effect<TrustLevel>
    readonly require: (cwd: string, family: string | undefined) => Effect.Effect<void, TrustRequired>
    readonly damage: Effect.Effect<ReadonlyArray<Damage>>
    readonly set: (
      cwd: string,
      level: TrustLevel,
      actor: Actor,
    ) => Effect.Effect<TrustStatus, InvalidParams | AccessError | StorageFailed>
  }
>() {}
