import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { ChatState } from "../domain/chatState.ts"
import type { CursorFuture, InvalidParams, LookupError, StorageFailed } from "../domain/errors.ts"
import type { Entry, KindFilter, Logged, Page, PageQuery } from "../domain/events.ts"
import type { SessionFile } from "../domain/sessionFile.ts"

export interface LogRange {
  readonly afterSeq?: number | undefined
  readonly beforeSeq?: number | undefined
  readonly newestFirst?: boolean
  readonly kinds?: KindFilter
  /** Only lines that contain this text are parsed. */
  readonly containing?: string
}

/** One stored chat. Its state changes only after the records that change it are written. */
export interface Chat {
  readonly id: string
  /** Holds session.json and events/. */
  readonly directory: string
  readonly state: () => ChatState
  /** Decides on the current state and appends durably, with no other write in between. */
  readonly transact: <E = never, R = never>(
    decide: (state: ChatState) => Effect.Effect<ReadonlyArray<Entry>, E, R>,
  ) => Effect.Effect<ReadonlyArray<Logged>, E | StorageFailed, R>
  /** Appends durably. */
  readonly record: (...entries: ReadonlyArray<Entry>) => Effect.Effect<ReadonlyArray<Logged>, StorageFailed>
  /** Appends what no reply acknowledges, such as streamed chunks. The next durable append syncs it. */
  readonly note: (entries: ReadonlyArray<Entry>) => Effect.Effect<ReadonlyArray<Logged>, StorageFailed>
  /** Durably changes fields that have no record in the log. */
  readonly amend: <E = never>(
    decide: (state: ChatState) => Effect.Effect<Partial<SessionFile>, E>,
  ) => Effect.Effect<void, E | StorageFailed>
  /** Waits for a state. */
  readonly until: (holds: (state: ChatState) => boolean) => Effect.Effect<void>
  /** Streams records, up to the last one written when the stream starts. */
  readonly read: (range?: LogRange) => Stream.Stream<Logged, StorageFailed>
  /** With `newest`, or a `beforeSeq`, the last matches of the range instead of the first. */
  readonly page: (query: PageQuery, newest: boolean) => Effect.Effect<Page, CursorFuture | StorageFailed>
}

/** Called in log order, before the write returns. */
export type ChatListener = (chat: Chat, records: ReadonlyArray<Logged>) => void

/** A stored thing that could not be read. It is never discarded. */
export interface Damage {
  readonly path: string
  readonly problem: string
  /** The file holds only what was unreadable, and nothing depends on it. */
  readonly isSetAside?: boolean | undefined
}

export class Chats extends Context.Tag("acpmux/Chats")<
  Chats,
  {
    /** By id, name, or unique prefix of either. */
    readonly find: (key: string) => Effect.Effect<Chat, LookupError>
    /** A damaged chat fails, so that it is never taken for a missing one. */
    readonly get: (id: string) => Effect.Effect<Chat | undefined, StorageFailed>
    /** Most recently changed first. */
    readonly all: Effect.Effect<ReadonlyArray<Chat>>
    readonly count: () => number
    /** How many of them are not in `all`, because they could not be read. */
    readonly unreadable: () => number
    /** Reads every chat to its end. */
    readonly damage: Effect.Effect<ReadonlyArray<Damage>>
    /** A private folder with an empty events/, in which to build a chat. Unless installed, it goes with the scope. */
    readonly stage: Effect.Effect<string, StorageFailed, Scope.Scope>
    /**
     * Makes a staged folder a chat, all or nothing, replacing a chat with the same id. The caller has synced the
     * files in events/, and `file` is as of their last record. A name that is taken is refused if `exactName`, and otherwise made unique.
     */
    readonly install: (
      staged: string,
      file: SessionFile,
      options: { readonly exactName: boolean },
    ) => Effect.Effect<Chat, InvalidParams | StorageFailed>
    readonly rename: (chat: Chat, name: string) => Effect.Effect<void, InvalidParams | StorageFailed>
    readonly purge: (chat: Chat) => Effect.Effect<void, StorageFailed>
    readonly listen: (listener: ChatListener) => Effect.Effect<void, never, Scope.Scope>
  }
>() {}
