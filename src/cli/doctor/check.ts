import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Config } from "../../domain/config.ts"
import type { FileSystem } from "../../services/FileSystem.ts"
import type { Home } from "../../services/Home.ts"
import type { Processes } from "../../services/Processes.ts"

export interface Finding {
  readonly subject: string
  /** `missing` is for what a user can do without. A `fault` makes the command fail. */
  readonly state: "ok" | "missing" | "fault"
  readonly detail: string
  /** The command that mends it. */
  readonly fix?: string
}

/** `config` is empty while config.json is broken, which has its own finding. */
export type Check = (
  config: Config,
) => Effect.Effect<ReadonlyArray<Finding>, never, FileSystem | Home | Processes | Scope.Scope>
