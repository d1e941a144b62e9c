import { randomUUID } from "node:crypto"
import * as nodeFsSync from "node:fs"
import * as nodeFs from "node:fs/promises"
import { dirname } from "node:path"
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { digText } from "../domain/json.ts"
import { LineFramer } from "../domain/lines.ts"
import { FileError, type FileInfo, FileSystem, ifExists, type OpenFile } from "../services/FileSystem.ts"

/** What the service needs of `node:fs/promises`. Tests give it an in-memory one. */
export type FsPromises = Pick<
  typeof nodeFs,
  "open" | "readFile" | "stat" | "lstat" | "realpath" | "readdir" | "rename" | "link" | "rm" | "mkdir"
>

/** A small write only reaches the page cache, and a trip to the thread pool would cost several times as much. */
type Blocking = Pick<typeof nodeFsSync, "writeSync">
const smallBytes = 16 * 1024

type Service = FileSystem["Type"]

function failureAt(path: string, error: unknown): FileError {
  const cause = digText(error, "message") ?? "failed"
  const message = cause.includes(path) ? cause : `${cause} '${path}'`
  return new FileError({ code: digText(error, "code") ?? "EIO", path, message })
}

const attempt = <A>(path: string, run: () => Promise<A>): Effect.Effect<A, FileError> =>
  Effect.uninterruptible(Effect.tryPromise({ try: run, catch: (error) => failureAt(path, error) }))

const attemptNow = <A>(path: string, run: () => A): Effect.Effect<A, FileError> =>
  Effect.try({ try: run, catch: (error) => failureAt(path, error) })

const utf8 = new TextDecoder()

function infoOf(stats: nodeFsSync.Stats): FileInfo {
  const special = stats.isSymbolicLink() ? "symlink" : "other"
  const type = stats.isFile() ? "file" : stats.isDirectory() ? "directory" : special
  return { type, size: stats.size, modifiedAt: stats.mtimeMs }
}

const isForeignFolder = ({ code }: FileError): boolean => ["EACCES", "EPERM", "EROFS", "EINVAL"].includes(code)

const { O_RDONLY, O_RDWR, O_CREAT, O_EXCL } = nodeFsSync.constants
const flags = { read: O_RDONLY, create: O_RDWR | O_CREAT | O_EXCL, write: O_RDWR | O_CREAT }

const openFile = (path: string, handle: nodeFs.FileHandle, blocking?: Blocking): OpenFile => ({
  read: (position, length, into) =>
    attempt(path, async () => {
      const buffer = into ?? Buffer.allocUnsafe(length)
      let filled = 0
      while (filled < length) {
        const { bytesRead } = await handle.read(buffer, filled, length - filled, position + filled)
        if (bytesRead === 0) break
        filled += bytesRead
      }
      return buffer.subarray(0, filled)
    }),
  write: (position, bytes) =>
    blocking !== undefined && bytes.length <= smallBytes
      ? attemptNow(path, () => {
          for (let done = 0; done < bytes.length;) {
            done += blocking.writeSync(handle.fd, bytes, done, bytes.length - done, position + done)
          }
        })
      : attempt(path, async () => {
          for (let done = 0; done < bytes.length;) {
            done += (await handle.write(bytes, done, bytes.length - done, position + done)).bytesWritten
          }
        }),
  truncate: (size) => attempt(path, () => handle.truncate(size)),
  sync: attempt(path, () => handle.sync()),
})

export function make(fs: FsPromises, blocking?: Blocking): Service {
  const open: Service["open"] = (path, mode) =>
    Effect.acquireRelease(
      attempt(path, () => fs.open(path, flags[mode], 0o600)),
      (handle) => Effect.ignoreLogged(attempt(path, () => handle.close())),
    ).pipe(Effect.map((handle) => openFile(path, handle, blocking)))

  const stat: Service["stat"] = (path) => attempt(path, () => fs.stat(path).then(infoOf))
  const rename: Service["rename"] = (from, to) => attempt(from, () => fs.rename(from, to))
  const remove: Service["remove"] = (path) => attempt(path, () => fs.rm(path, { recursive: true, force: true }))
  const syncDirectory: Service["syncDirectory"] = (path) =>
    Effect.scoped(Effect.flatMap(open(path, "read"), ({ sync }) => sync))

  const makeDirectory: Service["makeDirectory"] = Effect.fnUntraced(function* (path) {
    if ((yield* ifExists(stat(path)))?.type === "directory") {
      // Whoever made it may have failed, or been killed, before the sync. That can only be in a folder of our own.
      return yield* Effect.catchIf(syncDirectory(dirname(path)), isForeignFolder, () => Effect.void)
    }
    yield* makeDirectory(dirname(path))
    yield* attempt(path, () => fs.mkdir(path, { recursive: true, mode: 0o700 }))
    yield* syncDirectory(dirname(path))
  })

  const writeAtomic: Service["writeAtomic"] = (path, content) =>
    Effect.suspend(() => {
      const part = `${path}.${randomUUID().slice(0, 8)}.part`
      const bytes = typeof content === "string" ? Buffer.from(content) : content
      const fill = (file: OpenFile): Effect.Effect<unknown, FileError> =>
        bytes instanceof Uint8Array
          ? file.write(0, bytes)
          : Stream.runFoldEffect(bytes, 0, (at, block) => Effect.as(file.write(at, block), at + block.length))
      return open(part, "create").pipe(
        Effect.flatMap((file) => Effect.zipRight(fill(file), file.sync)),
        Effect.scoped,
        Effect.zipRight(rename(part, path)),
        Effect.onError(() => Effect.ignoreLogged(remove(part))),
        Effect.zipRight(syncDirectory(dirname(path))),
        Effect.uninterruptible,
      )
    })

  const readBlocks: Service["readBlocks"] = (path, { start = 0, end = Infinity, blockBytes = 1 << 20 } = {}) =>
    Stream.unwrapScoped(
      Effect.map(open(path, "read"), (file) =>
        Stream.unfoldEffect(start, (position) =>
          Effect.map(file.read(position, Math.max(0, Math.min(blockBytes, end - position))), (block) =>
            block.length === 0 ? Option.none() : Option.some([block, position + block.length] as const),
          ),
        ),
      ),
    )

  return {
    open,
    stat,
    rename,
    remove,
    syncDirectory,
    makeDirectory,
    writeAtomic,
    readBlocks,
    statAll: (paths) =>
      Effect.promise(() => Promise.all(paths.map((path) => fs.stat(path).then(infoOf, () => undefined)))),
    lstat: (path) => attempt(path, () => fs.lstat(path).then(infoOf)),
    realPath: (path) => attempt(path, () => fs.realpath(path)),
    list: (path) => attempt(path, () => fs.readdir(path)),
    link: (from, to) => attempt(to, () => fs.link(from, to)),
    readText: (path) => attempt(path, async () => utf8.decode(await fs.readFile(path))),
    readLines: (path, maxLineBytes, range) =>
      Stream.suspend(() => {
        const framer = new LineFramer(maxLineBytes)
        return Stream.concat(
          Stream.map(readBlocks(path, range), (block) => framer.push(block)),
          Stream.sync(() => framer.end()),
        )
      }),
  }
}

/** A promise costs several times what the call does. The batches are small, so other work gets its turns. */
const statAll: Service["statAll"] = (paths) =>
  Effect.promise(async () => {
    const infos: Array<FileInfo | undefined> = []
    for (const path of paths) {
      if (infos.length % 256 === 255) await setImmediate()
      infos.push(Either.getOrUndefined(Either.try(() => infoOf(nodeFsSync.statSync(path)))))
    }
    return infos
  })

export const disk: Service = {
  ...make(nodeFs, nodeFsSync),
  statAll,
  blocking: {
    readText: (path) => attemptNow(path, () => utf8.decode(nodeFsSync.readFileSync(path))),
    list: (path) => attemptNow(path, () => nodeFsSync.readdirSync(path)),
    stat: (path) => attemptNow(path, () => infoOf(nodeFsSync.statSync(path))),
    lstat: (path) => attemptNow(path, () => infoOf(nodeFsSync.lstatSync(path))),
  },
}

export const layer: Layer.Layer<FileSystem> = Layer.succeed(FileSystem, disk)
