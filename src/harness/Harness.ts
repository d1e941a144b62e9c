import type { Env } from "../domain/config.ts"
import type { JsonObject } from "../domain/json.ts"
import type { Confinement } from "./Confinement.ts"
import type { StoreReader } from "./StoreReader.ts"
import type { StoreTravel } from "./StoreTravel.ts"

export type ProcessEnv = Readonly<Record<string, string | undefined>>

/** How much a mode does without asking: no change, changes in the chat's folder, or anything. */
export const Reach = { asks: 0, edits: 1, everything: 2 } as const
export type Reach = (typeof Reach)[keyof typeof Reach]

interface Launch {
  readonly cwd: string
  readonly env: ProcessEnv
  /** Whether the folder's own hooks, MCP servers and settings may load. */
  readonly loadsProjectConfig: boolean
  /** If they may not, the text of each of its `restrictionFiles`. */
  readonly restrictions: ReadonlyArray<string>
  readonly remoteOrigin: boolean
}

/** All that is particular to one family of agents. */
export interface Harness {
  readonly family: string
  readonly title: string
  /** The ACP command that gets a profile when it is found on PATH. */
  readonly argv: readonly [string, ...Array<string>]
  readonly installCommand: string
  readonly loginCommand: string

  /** The narrowest mode in which the agent still works. */
  readonly narrowMode: string
  readonly modes: Readonly<Record<string, { readonly reach: Reach; readonly unasked: string }>>
  /** The modes in which a `web` client may drive it, or that it never may. */
  readonly webModes: ReadonlyArray<string> | "refused"
  /** Modes that `webAskingModes` cannot declare as asking, for any family. */
  readonly neverAsking: ReadonlyArray<string>
  /** It has no sandbox of its own, so a remote-origin chat runs it in ours, and a `web` client drives only those. */
  readonly confinedWhenRemote?: boolean
  readonly confinement?: Confinement

  /** Files in a folder through which it can run programs or skip questions. */
  readonly projectConfig: ReadonlyArray<string>
  /** Switching off a folder's config drops these too, so acpmux passes them on. */
  readonly instructionFiles?: ReadonlyArray<string>
  /** Config files whose denials hold even in a folder that is not trusted. */
  readonly restrictionFiles?: ReadonlyArray<string>
  /** Its own files: the folder that holds them, how to read a chat there, and how to move one. */
  readonly store?: {
    readonly home: (userHome: string, env: ProcessEnv) => string
    readonly reader: StoreReader
    readonly travel: StoreTravel
  }
  /** Its own record of the folders that the user trusts. */
  readonly trustRecord?: {
    readonly path: (userHome: string, env: ProcessEnv) => string
    readonly parse: (text: string) => ReadonlyMap<string, boolean>
  }

  /** Its environment and the `_meta` of its session requests. Without these it cannot leave `projectConfig` off. */
  readonly switches?: (launch: Launch) => { readonly env?: Env; readonly meta?: JsonObject }
  /** Escapes what it would expand in prompt text. */
  readonly escapeText?: (text: string) => string
  /** Whether a session update says that the turn has failed, though its answer may not, or not why. */
  readonly signalsFailure?: (update: JsonObject) => boolean
  /** Whether a session update comes from one of its subagents, though it carries the chat's own session id. */
  readonly isFromSubagent?: (update: unknown) => boolean
  /** The `data.reason` of its error for a session that another of its processes has open. */
  readonly inUseReason?: string
  /** Its error for a session that it does not have, if that is not ACP's. */
  readonly sessionGone?: RegExp
  /** Its error once the program behind its adapter has ended for good. */
  readonly crashed?: RegExp
}
