import type { Readable, Writable } from "node:stream"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type { DurationInput } from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { ProcessEnv } from "../harness/Harness.ts"

export class SpawnFailed extends Data.TaggedError("SpawnFailed")<{ readonly code: string; readonly message: string }> {}

/** No shell reads `argv`, and the program gets `env` alone. */
export interface Command {
  readonly argv: readonly [string, ...Array<string>]
  readonly env: ProcessEnv
  readonly cwd?: string
  /** The time between SIGTERM and SIGKILL. Two seconds by default. */
  readonly grace?: DurationInput
  /** Stay in our process group, as a program must to use the terminal. Only the program itself is then stopped. */
  readonly foreground?: boolean
}

export interface ExitStatus {
  readonly code: number | null
  readonly signal: string | null
}

export interface Child {
  readonly pid: number
  readonly stdin: Writable
  readonly stdout: Readable
  readonly stderr: Readable
  readonly exited: Effect.Effect<ExitStatus>
}

export class Processes extends Context.Tag("acpmux/Processes")<
  Processes,
  {
    /** Closing the scope ends the program's whole process group. */
    readonly spawn: (command: Command) => Effect.Effect<Child, SpawnFailed, Scope.Scope>
    /** Runs a program to its end, and collects its output. */
    readonly run: (
      command: Command,
      input?: string | Uint8Array,
    ) => Effect.Effect<ExitStatus & { readonly stdout: Buffer; readonly stderr: string }, SpawnFailed>
    /** The full path of a program on the PATH of `env`. */
    readonly which: (program: string, env: ProcessEnv) => Effect.Effect<string | undefined>
  }
>() {}
