import type * as Either from "effect/Either"
import type { ProcessEnv } from "./Harness.ts"

/** What an agent needs in order to work inside the sandbox. Paths are relative to its store's home. */
export interface Confinement {
  /** The variables of the daemon's environment that it keeps. */
  readonly variables: RegExp
  /** The variable that names its home. */
  readonly homeVariable: string
  /** The user's settings file, and the part of it that holds in the sandbox. Left if it cannot be read. */
  readonly settings: { readonly file: string; readonly narrow: (text: string) => Either.Either<string, string> }
  /** The user's other files, which it may read. */
  readonly shared: ReadonlyArray<string>
  /** Where its model is, given the text of the settings file. */
  readonly modelUrl: (env: ProcessEnv, settings: string | undefined) => string
  /** Its login file, and the part of that file which it may have. */
  readonly login: { readonly file: string; readonly lend: (text: string) => string }
  /** The files of one of its sessions, or undefined for an id that cannot name one. */
  readonly session: (
    cwd: string,
    sessionId: string,
  ) => { readonly transcript: string; readonly folders: ReadonlyArray<string> } | undefined
}
