import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { AgentFailed } from "../domain/errors.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import type { Command } from "./Processes.ts"

export class Sandbox extends Context.Tag("acpmux/Sandbox")<
  Sandbox,
  {
    /** The command that runs a remote-origin chat's agent confined. The scope closes after that process has ended. */
    readonly confine: (command: Command, file: SessionFile) => Effect.Effect<Command, AgentFailed, Scope.Scope>
  }
>() {}
