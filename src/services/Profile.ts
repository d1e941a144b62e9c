import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { ConfigInvalid } from "../domain/errors.ts"
import type { ProfileTable } from "../harness/profiles.ts"

/** config.json and the agents found on PATH. */
export class Profile extends Context.Tag("acpmux/Profile")<
  Profile,
  {
    /** Read afresh, so an edit or an install needs no restart. */
    readonly current: Effect.Effect<ProfileTable, ConfigInvalid>
    /** Like `current`, without searching PATH again. */
    readonly configured: Effect.Effect<ProfileTable, ConfigInvalid>
    /** The last table that could be read, for showing chats while config.json is broken. */
    readonly lastGood: () => ProfileTable
  }
>() {}
