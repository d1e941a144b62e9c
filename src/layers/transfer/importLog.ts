// Copies a bundle's log into a staged chat, record by record.
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { type Activity, applyToActivity, noActivity } from "../../domain/activity.ts"
import { byPath, isLogPath, quoted } from "../../domain/bundle.ts"
import { InvalidParams } from "../../domain/errors.ts"
import { type Entry, type Logged, toLogged } from "../../domain/events.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import { guardedMessage } from "../../harness/guardRules.ts"
import type { FileError, FileSystem } from "../../services/FileSystem.ts"
import { parseRecord } from "../chats/segments.ts"
import { writeAll } from "./files.ts"
import type { Receive } from "./receives.ts"

const lineEnd = Buffer.from("\n")
const latestDate = 8.64e15
const longestLabel = 4096

/** Readers filter on the head of a line, so it must say what the whole line does. */
const hasTrueHead = (record: Logged): boolean =>
  record.line.startsWith(toLogged({ ...record, json: "" }, record.seq, record.at).line.slice(0, -1))

/** Gives the counters of the chat's session.json. `closing` gives the records that follow the bundle's own. */
export const importLog = Effect.fnUntraced(function* (
  fs: FileSystem["Type"],
  { manifest, guard, directory }: Receive,
  { staged, family }: { readonly staged: string; readonly family: string | undefined },
  closing: (activity: Activity) => ReadonlyArray<Entry>,
) {
  let activity = noActivity
  let lastSeq = 0
  let settledSeq = 0

  /** Only the queue outlives an import. */
  function follow(record: Logged): void {
    if (record.dir === "mux") activity = { ...noActivity, queue: applyToActivity(activity, record).queue }
    lastSeq = record.seq
    if (activity.queue.length === 0) settledSeq = lastSeq
  }

  function accept(line: Line): Either.Either<Buffer, string> {
    if (line instanceof Oversized) return Either.left(`is longer than the limit of ${line.limit / 2 ** 20} MiB`)
    const record = parseRecord(line)
    if (record === undefined || !(record.at >= 0 && record.at <= latestDate)) return Either.left("is unreadable")
    if (!Number.isInteger(record.seq) || record.seq <= lastSeq || record.seq > 2 ** 48) return Either.left("is out of order")
    const msg = guard === undefined ? record.msg : guardedMessage(guard, family, record)
    const isUnchanged = msg === record.msg && line[0] === 0x7b && hasTrueHead(record)
    const kept = isUnchanged ? record : toLogged({ ...record, msg }, record.seq, record.at)
    follow(kept)
    if (record.kind === "queued") {
      // One more than a client may queue, for the prompt that carries on after an interrupt.
      if (activity.queue.length > limits.queuedPrompts + 1) return Either.left(`queues more than ${limits.queuedPrompts} prompts`)
      const labels = [msg.promptId, msg.turnId, msg.client]
      if (labels.some((label) => typeof label === "string" && label.length > longestLabel)) return Either.left("has an over-long id")
    }
    return Either.right(isUnchanged ? line : Buffer.from(kept.line))
  }

  const copied = (path: string): Stream.Stream<Buffer, FileError | InvalidParams> =>
    Stream.mapEffect(fs.readLines(join(directory, path), limits.storeLineBytes), (lines) => {
      const output: Array<Buffer> = []
      for (const line of lines) {
        const before = lastSeq
        const accepted = accept(line)
        if (Either.isLeft(accepted)) {
          return new InvalidParams({ message: `in ${quoted(path)}, the record after number ${before} ${accepted.left}` })
        }
        output.push(accepted.right, lineEnd)
      }
      return Effect.succeed(Buffer.concat(output))
    })

  const closed = Stream.map(Stream.fromEffect(Clock.currentTimeMillis), (now) => {
    const records = closing(activity).map((entry, index) => toLogged(entry, lastSeq + index + 1, now))
    for (const record of records) follow(record)
    return Buffer.from(records.map(({ line }) => `${line}\n`).join(""))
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
  return { lastSeq, settledSeq }
}, Effect.scoped)
