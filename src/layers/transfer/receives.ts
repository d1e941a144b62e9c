// The folders in which bundles arrive.
import { hash } from "node:crypto"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { v7 as uuid } from "uuid"
import { quoted, sessionPath } from "../../domain/bundle.ts"
import { type BundleFile, Guard, Manifest, PlainId, refusal, transferLimits } from "../../domain/transfer.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { makeSha256 } from "./files.ts"
import { staging } from "./staging.ts"

const guardFormat = "acpmux.guard.v1"
const StoredGuard = Schema.Struct({ schema: Schema.Literal(guardFormat), ...Guard.fields })

const format = "acpmux.receive.v1"
const StoredReceive = Schema.Struct({
  schema: Schema.Literal(format),
  manifest: Manifest,
  epoch: Schema.Int,
  /** So that a guard.json that has gone missing is not taken for no guard. */
  guarded: Schema.Boolean,
})
type StoredReceive = typeof StoredReceive.Type

export interface Receive {
  readonly id: string
  readonly manifest: Manifest
  readonly epoch: number
  readonly guard: Guard | undefined
  /** Holds the files that have arrived, under their paths in the manifest. */
  readonly directory: string
  /** Holds what has been made of them so far. It means nothing after a restart. */
  readonly checked: string
}

export const receives = Effect.gen(function* () {
  const fs = yield* FileSystem
  const { pathOf, idsOf } = yield* staging
  const folderOf = (id: string): string => pathOf("receive", id)
  const placesOf = (id: string) => ({
    id,
    directory: join(folderOf(id), "bundle"),
    checked: join(folderOf(id), "checked"),
  })
  /** A manifest can list 10,000 files, and every page of each needs it. */
  let recent: { readonly id: string; readonly stored: StoredReceive } | undefined

  const storedOf = Effect.fnUntraced(function* (id: string) {
    if (recent?.id === id) return recent.stored
    if (!Schema.is(PlainId)(id)) return undefined
    return yield* readStored(fs, join(folderOf(id), "manifest.json"), format, StoredReceive)
  })

  const guardOf = (id: string) =>
    readStored(fs, join(folderOf(id), "guard.json"), guardFormat, StoredGuard).pipe(
      Effect.flatMap(Effect.fromNullable),
      Effect.mapBoth({
        onSuccess: ({ control, roots }): Guard => ({ control, roots }),
        onFailure: () => refusal("transfer.guard", "the guard of this receive cannot be read. Start the move again"),
      }),
    )

  const get = Effect.fnUntraced(function* (id: string) {
    const stored = yield* storedOf(id)
    if (stored === undefined) return yield* refusal("transfer.unknown", `there is no receive ${quoted(id)} here`)
    const guard = stored.guarded ? yield* guardOf(id) : undefined
    const receive: Receive = { ...placesOf(id), manifest: stored.manifest, epoch: stored.epoch, guard }
    return receive
  })

  /** Of the receives that can be read. One that cannot be read cannot be finished either. */
  const where = Effect.fnUntraced(function* (isWanted: (manifest: Manifest) => boolean) {
    const matches = (id: string) =>
      Effect.match(storedOf(id), { onFailure: () => false, onSuccess: (found) => !!found && isWanted(found.manifest) })
    const ids = yield* Effect.filter(yield* idsOf("receive"), matches, { concurrency: 8 })
    return yield* Effect.allSuccesses(ids.map(get))
  })

  const remove = (id: string) =>
    Effect.suspend(() => {
      if (recent?.id === id) recent = undefined
      return fs.remove(folderOf(id))
    })

  /** With `isResumable`, the same move under the same guard always gets the same receive. */
  const open = Effect.fnUntraced(function* (
    request: Pick<Receive, "manifest" | "epoch" | "guard">,
    isResumable: boolean,
  ) {
    const { manifest, epoch, guard } = request
    const identity = JSON.stringify([manifest.transferId, manifest.sessionId, epoch, manifest.files, guard])
    const id = isResumable ? hash("sha256", identity).slice(0, 32) : uuid()
    const stored: StoredReceive = { schema: format, manifest, epoch, guarded: guard !== undefined }
    yield* fs.makeDirectory(folderOf(id))
    if (guard !== undefined) yield* writeStored(fs, join(folderOf(id), "guard.json"), { schema: guardFormat, ...guard })
    yield* writeStored(fs, join(folderOf(id), "manifest.json"), stored)
    recent = { id, stored }
    const receive: Receive = { ...request, ...placesOf(id) }
    return receive
  })

  /** Moves over what earlier attempts at this chat got of files that have not changed since. */
  const inherit = Effect.fnUntraced(function* ({ manifest, epoch, guard, directory }: Receive) {
    for (const earlier of yield* where(({ sessionId }) => sessionId === manifest.sessionId)) {
      if (JSON.stringify(earlier.guard) !== JSON.stringify(guard) || earlier.epoch >= epoch) continue
      const digests = new Map(earlier.manifest.files.map(({ path, sha256 }) => [path, sha256]))
      for (const { path, sha256 } of manifest.files) {
        if (sha256 === undefined || digests.get(path) !== sha256 || path === sessionPath) continue
        yield* ifExists(fs.rename(join(earlier.directory, path), join(directory, path)))
      }
      yield* remove(earlier.id)
    }
  })

  /** The bytes held of a file. Anything else under its name is cleared away. */
  const heldOf = Effect.fnUntraced(function* ({ directory }: Receive, { path, size }: BundleFile) {
    const info = yield* ifExists(fs.lstat(join(directory, path)))
    if (info === undefined || (info.type === "file" && info.size <= size)) return info?.size ?? 0
    return yield* Effect.as(fs.remove(join(directory, path)), 0)
  })

  const resume = Effect.fnUntraced(function* (receive: Receive) {
    const { manifest, directory } = receive
    const folders = new Set(manifest.files.map(({ path }) => dirname(join(directory, path))))
    yield* Effect.forEach(folders, fs.makeDirectory, { discard: true })
    // Any other source counts on each file being read again before the move can land.
    if (manifest.directory !== undefined) yield* inherit(receive)
    const held = yield* Effect.forEach(manifest.files, (file) =>
      Effect.map(heldOf(receive, file), (bytes) => [file.path, bytes] as const),
    )
    return Object.fromEntries(held.filter(([, bytes]) => bytes > 0))
  })

  const append = Effect.fnUntraced(function* (receive: Receive, path: string, offset: number, data: string) {
    const declared = receive.manifest.files.find((file) => file.path === path)
    if (declared === undefined) return yield* refusal("transfer.path", `${quoted(path)} is not in the manifest`)
    const bytes = Buffer.from(data, "base64")
    // The decoder passes over whatever it does not know.
    if (bytes.toString("base64") !== data)
      return yield* refusal("transfer.data", "data must be standard, padded base64")
    if (bytes.length > transferLimits.pageBytes) return yield* refusal("transfer.size", "a page holds at most 4 MiB")
    const size = yield* heldOf(receive, declared)
    if (offset !== size) return yield* refusal("transfer.offset", `${quoted(path)} goes on at byte ${size}`, { size })
    const next = offset + bytes.length
    if (next > declared.size) {
      return yield* refusal("transfer.size", `${quoted(path)} was declared with ${declared.size} bytes`)
    }
    const target = join(receive.directory, path)
    if (offset === 0) yield* fs.makeDirectory(dirname(target))
    const file = yield* fs.open(target, "write")
    yield* file.write(offset, bytes)
    // A checksum would show what a power cut did to the file.
    if (declared.sha256 === undefined) yield* file.sync
    return next
  }, Effect.scoped)

  const requireComplete = Effect.fnUntraced(function* (receive: Receive) {
    for (const file of receive.manifest.files) {
      const { path } = file
      const size = yield* heldOf(receive, file)
      if (size === file.size) continue
      return yield* refusal("transfer.incomplete", `${quoted(path)} has ${size} of ${file.size} bytes`, { path, size })
    }
  })

  /** A file with the wrong checksum is removed, so that it can be sent again. `known` spares reading some. */
  const verify = Effect.fnUntraced(function* (
    receive: Receive,
    files: ReadonlyArray<BundleFile>,
    known?: ReadonlyMap<string, string>,
  ) {
    const sha256Of = makeSha256(fs)
    for (const { path, size, sha256 } of files) {
      const target = join(receive.directory, path)
      if (sha256 === undefined || size === 0) continue
      if ((known?.get(path) ?? (yield* sha256Of(target, size))) === sha256) continue
      yield* fs.remove(target)
      return yield* refusal("transfer.checksum", `${quoted(path)} changed on its way. Send it again`, { path })
    }
  })

  return { get, where, open, resume, append, requireComplete, verify, remove }
})
