import type { JsonObject } from "../domain/json.ts"

/** Where a store is about to be resumed. */
export interface StoreTarget {
  readonly agentSessionId: string
  readonly cwd: string
  /** Counts one thing that is taken out. */
  readonly dropped: (kind: string) => void
}

/** Gives the record itself if it may stay as it is, another to take its place, or nothing. */
export type RecordFilter = (record: JsonObject) => JsonObject | undefined

/** How one agent's store moves. Paths are relative to the agent's home. */
export interface StoreTravel {
  /** In a bundle, the agent's home is `native/<label>/<homeName>`. */
  readonly label: string
  readonly homeName: string
  /** The folders in which the agent finds a store, and how many levels of subfolders each has. */
  readonly shelves: ReadonlyArray<{ readonly folder: string; readonly depth: number }>
  /** The only paths that a guarded bundle may hold. */
  readonly storePath: RegExp
  readonly isStoreOf: (fileName: string, agentSessionId: string) => boolean
  /** Where a store goes that was sent as `sent`. `earlier` is where the chat had it when it was last here. */
  readonly destination: (sent: string, cwd: string, earlier: string | undefined) => string
  /** Folders that belong to a store and do not travel, with what they hold. */
  readonly sideFolders?: (store: string, agentSessionId: string) => ReadonlyArray<{ path: string; holds: string }>
  /** Why the store that starts with this record cannot be moved. */
  readonly obstacle?: (first: JsonObject, agentSessionId: string) => string | undefined
  /** Keeps the conversation, and nothing that gives the agent a setting, an instruction or a task. */
  readonly filter: (target: StoreTarget) => RecordFilter
  /** Whether the agent remembers this record's byte offset elsewhere, so that the filter must not shift the next. */
  readonly isPinned?: (record: JsonObject) => boolean
}
