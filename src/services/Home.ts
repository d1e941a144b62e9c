import { join } from "node:path"
import * as Context from "effect/Context"
import type { ProcessEnv } from "../harness/Harness.ts"

/** Where this acpmux keeps its things, and what it was started with. */
export class Home extends Context.Tag("acpmux/Home")<
  Home,
  {
    /** The acpmux home. */
    readonly directory: string
    readonly socket: string
    readonly userHome: string
    readonly env: ProcessEnv
    /** The command line that runs this acpmux, up to the verb. */
    readonly selfArgv: readonly [string, ...Array<string>]
  }
>() {}

/** The daemon holds a lock on this file for as long as it runs. */
export const lockPath = ({ directory }: Home["Type"]): string => join(directory, "daemon.lock")
