// Copies a bundle's log into a staged chat, record by record.
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import type { Activity } from "../../domain/activity.ts"
import { byPath, isLogPath, quoted } from "../../domain/bundle.ts"
import { InvalidParams } from "../../domain/errors.ts"
import { type Entry, type Logged, toLogged } from "../../domain/events.ts"
import type { JsonObject } from "../../domain/json.ts"
import { type Line, Oversized, readsAlike } from "../../domain/lines.ts"
import { guardedMessage } from "../../harness/guardRules.ts"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"
import { parseRecord } from "../chats/segments.ts"
import { Backlog } from "./backlog.ts"
import { type Content, passingLines, writeAll } from "./files.ts"
import type { Receive } from "./receives.ts"

const latestDate = 8.64e15
const longestLabel = 256

/** Readers filter on the head of a line, so it must say what the whole line does. */
const hasTrueHead = ({ seq, at, dir, kind, msg, line }: Logged): boolean =>
  line.startsWith(toLogged({ dir, kind, msg, json: "" }, seq, at).line.slice(0, -1))

/** Clients get a line as it is stored. */
const isPlainLine = (line: Buffer): boolean => line[0] === 0x7b && readsAlike(line)

/** They are in every summary of the chat, and a list of chats has to fit in a message. */
const checkLabels = ({ promptId, turnId, client }: JsonObject): string | undefined =>
  [promptId, turnId, client].some((label) => typeof label === "string" && label.length > longestLabel)
    ? "has an over-long id"
    : undefined

/** Gives the counters of the chat's session.json. `closing` gives the records that follow the bundle's own. */
export const importLog = Effect.fnUntraced(function* (
  fs: FileSystem["Type"],
  { manifest, guard, directory }: Receive,
  { staged, family }: { readonly staged: string; readonly family: string | undefined },
  closing: (activity: Activity) => ReadonlyArray<Entry>,
) {
  const backlog = new Backlog()

  function accept(line: Line): Either.Either<Buffer | string, string> {
    if (line instanceof Oversized) return Either.left(`is longer than the limit of ${line.limit / 2 ** 20} MiB`)
    const record = parseRecord(line)
    if (record === undefined || !(record.at >= 0 && record.at <= latestDate)) return Either.left("is unreadable")
    if (!Number.isInteger(record.seq) || record.seq <= backlog.lastSeq || record.seq > 2 ** 48)
      return Either.left("is out of order")
    const msg = guard === undefined ? record.msg : guardedMessage(guard, family, record)
    const isUnchanged = msg === record.msg && isPlainLine(line) && hasTrueHead(record)
    const kept = isUnchanged ? record : toLogged({ ...record, msg }, record.seq, record.at)
    const problem = backlog.follow(kept) ?? (record.kind === "queued" ? checkLabels(msg) : undefined)
    if (problem !== undefined) return Either.left(problem)
    return Either.right(isUnchanged ? line : kept.line)
  }

  const copied = (path: string): Content<FileError | InvalidParams> =>
    Stream.mapEffect(passingLines(fs, join(directory, path)), (lines) => {
      const output: Array<Buffer | string> = []
      for (const line of lines) {
        const before = backlog.lastSeq
        const accepted = accept(line)
        if (Either.isLeft(accepted)) {
          return new InvalidParams({
            message: `in ${quoted(path)}, the record after number ${before} ${accepted.left}`,
          })
        }
        output.push(accepted.right, "\n")
      }
      return Effect.succeed(output)
    })

  const closed = Stream.map(Stream.fromEffect(Clock.currentTimeMillis), (now) => {
    const records = closing(backlog.activity).map((entry, index) => toLogged(entry, backlog.lastSeq + index + 1, now))
    for (const record of records) backlog.follow(record)
    return records.map(({ line }) => `${line}\n`)
  })

  const logs = manifest.files.filter(({ path, size }) => isLogPath(path) && size > 0).sort(byPath)
  const parts = logs.map(({ path }) => copied(path))
  parts.push(Stream.concat(parts.pop() ?? Stream.empty, closed))

  // Each segment goes to disk while the next one is checked.
  let syncing: Fiber.Fiber<void, FileError> = Fiber.void
  for (const [index, blocks] of parts.entries()) {
    const path = join(staged, "events", `${String(index + 1).padStart(6, "0")}.ndjson`)
    yield* Effect.scoped(Effect.flatMap(fs.open(path, "create"), (file) => writeAll(file, blocks)))
    yield* Fiber.join(syncing)
    syncing = yield* Effect.forkScoped(Effect.scoped(Effect.flatMap(fs.open(path, "write"), ({ sync }) => sync)))
  }
  yield* Fiber.join(syncing)
  return { lastSeq: backlog.lastSeq, settledSeq: backlog.settledSeq }
}, Effect.scoped)
