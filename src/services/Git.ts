import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

export class GitFailed extends Data.TaggedError("GitFailed")<{ readonly message: string }> {}

interface GitStatus {
  /** Null when HEAD is detached. */
  readonly branch: string | null
  /** Null before the first commit. */
  readonly head: string | null
  /** As `git status --short` prints them, such as ` M src/app.ts`. */
  readonly dirty: ReadonlyArray<string>
}

export interface GitCheckpoint {
  readonly ref: string
  /** Commands for the person to run in the folder. */
  readonly compare: string
  readonly restore: string
}

/** Both answer undefined for a folder outside git. Neither changes the index, the working tree or the stash. */
export class Git extends Context.Tag("acpmux/Git")<
  Git,
  {
    readonly status: (cwd: string) => Effect.Effect<GitStatus | undefined, GitFailed>
    /** Saves tracked, staged and untracked work as `refs/acpmux/checkpoints/<name>`. An existing one is kept. */
    readonly checkpoint: (cwd: string, name: string) => Effect.Effect<GitCheckpoint | undefined, GitFailed>
  }
>() {}
