import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { Line } from "../domain/lines.ts"

export class FileError extends Data.TaggedError("FileError")<{
  /** The errno name, such as `ENOENT`. */
  readonly code: string
  readonly path: string
  readonly message: string
}> {}

export interface FileInfo {
  readonly type: "file" | "directory" | "symlink" | "other"
  readonly size: number
  readonly modifiedAt: number
}

export interface OpenFile {
  /** Shorter than `length` only at the end of the file. With `into`, it is a view of that buffer. */
  readonly read: (position: number, length: number, into?: Buffer) => Effect.Effect<Buffer, FileError>
  readonly write: (position: number, bytes: Uint8Array) => Effect.Effect<void, FileError>
  readonly truncate: (size: number) => Effect.Effect<void, FileError>
  readonly sync: Effect.Effect<void, FileError>
}

interface ByteRange {
  readonly start?: number
  readonly end?: number
  readonly blockBytes?: number
}

/**
 * New files are 0600 and new folders 0700. No step is interruptible, so none can outlast its own cleanup.
 * A change is on disk only after `sync` on the file, and a name only after `syncDirectory` on its folder.
 */
export class FileSystem extends Context.Tag("acpmux/FileSystem")<
  FileSystem,
  {
    /** `create` fails on an existing name; `write` creates the file if need be and keeps its content. */
    readonly open: (path: string, mode: "read" | "create" | "write") => Effect.Effect<OpenFile, FileError, Scope.Scope>
    readonly stat: (path: string) => Effect.Effect<FileInfo, FileError>
    /** Many at once, at a fraction of the cost. Undefined for one that fails. */
    readonly statAll: (paths: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<FileInfo | undefined>>
    readonly lstat: (path: string) => Effect.Effect<FileInfo, FileError>
    readonly realPath: (path: string) => Effect.Effect<string, FileError>
    readonly list: (path: string) => Effect.Effect<ReadonlyArray<string>, FileError>
    readonly rename: (from: string, to: string) => Effect.Effect<void, FileError>
    /** Never replaces an existing name. */
    readonly link: (from: string, to: string) => Effect.Effect<void, FileError>
    /** Removes a file or a whole folder. A missing one is fine. */
    readonly remove: (path: string) => Effect.Effect<void, FileError>
    readonly syncDirectory: (path: string) => Effect.Effect<void, FileError>

    /** Creates the folder and its parents, durably. */
    readonly makeDirectory: (path: string) => Effect.Effect<void, FileError>
    /** Replaces the file, all or nothing, durably. */
    readonly writeAtomic: (
      path: string,
      content: string | Uint8Array | Stream.Stream<Uint8Array, FileError>,
    ) => Effect.Effect<void, FileError>
    /** UTF-8, without a byte order mark. */
    readonly readText: (path: string) => Effect.Effect<string, FileError>
    readonly readBlocks: (path: string, range?: ByteRange) => Stream.Stream<Buffer, FileError>
    /**
     * The same reads without a trip to the thread pool, which costs several times the call. They block the process,
     * so they are only for acpmux's own small files. A file system in memory has none.
     */
    readonly blocking?: {
      readonly readText: (path: string) => Effect.Effect<string, FileError>
      readonly list: (path: string) => Effect.Effect<ReadonlyArray<string>, FileError>
      readonly stat: (path: string) => Effect.Effect<FileInfo, FileError>
      readonly lstat: (path: string) => Effect.Effect<FileInfo, FileError>
    }
    /** One array of lines for each block read. */
    readonly readLines: (
      path: string,
      maxLineBytes: number,
      range?: ByteRange,
    ) => Stream.Stream<ReadonlyArray<Line>, FileError>
  }
>() {}

/** Undefined where the path does not exist. Any other failure stays one. */
export const ifExists = <A, R>(effect: Effect.Effect<A, FileError, R>): Effect.Effect<A | undefined, FileError, R> =>
  Effect.catchIf(
    effect,
    ({ code }) => code === "ENOENT" || code === "ENOTDIR",
    () => Effect.succeed(undefined),
  )
