import type { Digester } from "../domain/brief/Digester.ts"
import type { JsonObject } from "../domain/json.ts"

/** The earlier part of a forked chat: the first bytes of another chat's store. */
export interface Base {
  readonly agentSessionId: string
  readonly bytes: number
}

/** What one record near the start of a store says about its chat. */
interface Opening {
  readonly cwd?: string | undefined
  readonly prompt?: string | undefined
  /** The agent started this chat for itself. */
  readonly isSubagents?: boolean | undefined
  readonly base?: Base | undefined
}

export interface BackwardReader {
  /** Takes the lines of a store, last first. One that it does not know is skipped. */
  readonly line: (line: Buffer) => void
  /** The memory of the lines so far is about to be used again. */
  readonly release: () => void
  readonly end: () => Base | undefined
}

/** How to read the chats that one agent keeps, in every format that it has written. */
export interface StoreReader {
  /** The chat in a file, by its path from the agent's home. Undefined for any other file, and for an archived chat. */
  readonly idOf: (path: string) => string | undefined
  readonly opening: (record: JsonObject) => Opening
  readonly backwards: (digester: Digester) => BackwardReader
  /** The process name of its own CLI. */
  readonly program: RegExp
  /** For an agent that does not hold its store open: the folder where each process notes its chat, as `<pid>.json`. */
  readonly processNotes?: string
}
