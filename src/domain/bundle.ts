// The files of a move, and the rules that hold for them with or without a guard.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { InvalidParams } from "./errors.ts"
import { isObject } from "./json.ts"
import { decode } from "./decode.ts"
import { SessionFile } from "./sessionFile.ts"
import { abbreviate } from "./text.ts"
import { type BundleFile, refusal, transferLimits, type TransferRefused } from "./transfer.ts"

export const sessionPath = "session.json"
export const contentsPath = "manifest.json"

export const isLogPath = (path: string): boolean => /^events\/[^/]+\.ndjson$/.test(path)
export const isNativePath = (path: string): boolean => path.startsWith("native/")

export const totalBytes = (files: ReadonlyArray<BundleFile>): number => files.reduce((sum, { size }) => sum + size, 0)

export const byPath = (a: BundleFile, b: BundleFile): number => (a.path < b.path ? -1 : 1)

export const quoted = (text: string): string => JSON.stringify(abbreviate(text, 200))

const isPlainName = (name: string): boolean =>
  !["", ".", ".."].includes(name) && Buffer.byteLength(name) <= 255 && !/[\p{Cc}\p{Cs}]/u.test(name)

export function checkFiles(files: ReadonlyArray<BundleFile>): Either.Either<void, InvalidParams | TransferRefused> {
  if (files.length > transferLimits.files || totalBytes(files) > transferLimits.bytes) {
    const limit = `${transferLimits.files} files and ${transferLimits.bytes / 2 ** 30} GiB`
    const found = `${files.length} files and ${totalBytes(files)} bytes`
    return Either.left(refusal("transfer.size", `a move takes at most ${limit}, and this one has ${found}`))
  }
  const seen = new Set<string>()
  for (const { path } of files) {
    if (path.length > 1024 || !path.split("/").every(isPlainName) || seen.has(path)) {
      return Either.left(new InvalidParams({ message: `${quoted(path)} is not a plain relative path, listed once` }))
    }
    seen.add(path)
  }
  const clash = files.find(({ path }) => [...path.matchAll(/\//g)].some(({ index }) => seen.has(path.slice(0, index))))
  if (clash !== undefined) {
    return Either.left(new InvalidParams({ message: `a folder of ${quoted(clash.path)} is also listed as a file` }))
  }
  return Either.void
}

const Epoch = Schema.NonNegativeInt.pipe(Schema.lessThan(2 ** 48))

/** No epoch at all is epoch 0. */
export const readEpoch = (value: unknown): Either.Either<number, TransferRefused> =>
  Either.mapLeft(decode(Epoch, value ?? 0), () => refusal("transfer.epoch", "an epoch is a whole number from 0 up"))

/** A request need not name the epoch, but one that does must name the move's own. */
export const checkEpoch = (given: unknown, epoch: number): Either.Either<void, TransferRefused> =>
  Either.flatMap(readEpoch(given ?? epoch), (named) =>
    named === epoch
      ? Either.void
      : Either.left(refusal("transfer.stale_epoch", `this move has epoch ${epoch}, not ${named}`, { epoch })),
  )

const Permit = SessionFile.pick("permissionPolicy", "permissionRules")

/** A bundle's session.json. A policy or a rule that is unknown here is never read as a narrower or a missing one. */
export function readSessionFile(json: unknown): Either.Either<SessionFile, TransferRefused> {
  const unreadable = (problem: string): TransferRefused =>
    refusal("transfer.schema", `the chat's session.json cannot be read: ${problem}`)
  if (!isObject(json)) return Either.left(unreadable("it is not a JSON object"))
  return decode(Permit, json).pipe(
    Either.mapLeft((problem) => refusal("transfer.policy", `the chat's permissions cannot be read: ${problem}`)),
    Either.flatMap(() => Either.mapLeft(decode(SessionFile, json), unreadable)),
  )
}
