// Turns the logs and stores of a bundle into the files that would land. It can begin while they are still arriving.
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Activity } from "../../domain/activity.ts"
import { byPath, isLogPath, quoted } from "../../domain/bundle.ts"
import type { InvalidParams } from "../../domain/errors.ts"
import { type Entry, toLogged } from "../../domain/events.ts"
import type { Line, Pieces } from "../../domain/lines.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { refusal, type TransferRefused } from "../../domain/transfer.ts"
import type { StoreTravel } from "../../harness/StoreTravel.ts"
import type { FileSystem } from "../../services/FileSystem.ts"
import { Backlog } from "./backlog.ts"
import { byLine, makeCopier, unchanged } from "./checkedCopy.ts"
import { logCheck } from "./logCheck.ts"
import type { Receive } from "./receives.ts"
import { makeTally, storeCheck } from "./storeCheck.ts"

type Problem = InvalidParams | TransferRefused

interface Store {
  readonly path: string
  readonly size: number
  readonly target: string
  readonly travel: StoreTravel
  readonly agentSessionId: string
}

/** All that the result depends on, besides the receive. */
interface Terms {
  readonly file: Pick<SessionFile, "cwd">
  readonly family: string | undefined
  readonly stores: { readonly files: ReadonlyArray<Store> } | undefined
}

const keyOf = ({ file, family, stores }: Terms): string =>
  JSON.stringify([family, file.cwd, stores?.files.map((one) => [one.path, one.target, one.agentSessionId])])

const segmentName = (index: number): string => `${String(index + 1).padStart(6, "0")}.ndjson`

export const openIntake = Effect.fnUntraced(function* (fs: FileSystem["Type"], receive: Receive, terms: Terms) {
  const { manifest, guard, directory, checked } = receive
  const { family } = terms
  const { cwd } = terms.file
  yield* fs.remove(checked)
  yield* fs.makeDirectory(checked)

  const copier = makeCopier(fs)
  const backlog = new Backlog()
  const dropped = makeTally()
  let problem: Problem | undefined

  /** After a problem the rest is only hashed: damage on the way is the better answer, as a new try mends it. */
  const untilProblem = (check: (lines: ReadonlyArray<Line>) => Either.Either<Pieces, Problem>) =>
    byLine((lines) => {
      const result = problem === undefined ? check(lines) : Either.left(problem)
      if (Either.isLeft(result)) problem = result.left
      return Either.getOrElse(result, () => [])
    })

  const logs = manifest.files
    .filter(({ path, size }) => isLogPath(path) && size > 0)
    .sort(byPath)
    .map(({ path, size }, index) => {
      const convert = untilProblem(logCheck(path, backlog, guard, family))
      return { path, ...copier({ from: join(directory, path), to: join(checked, segmentName(index)), size, convert }) }
    })
  const stores = (terms.stores?.files ?? []).map(({ path, size, target, travel, agentSessionId }, index) => {
    const convert = guard ? untilProblem(storeCheck(travel, { agentSessionId, cwd, dropped: dropped.add })) : unchanged
    return { path, target, ...copier({ from: join(directory, path), to: join(checked, `${index}`), size, convert }) }
  })
  const copies = [...logs, ...stores]
  const whole = new Set<(typeof copies)[number]>()

  /** Goes as far as the files have arrived. A log's segments can only be checked in their order. */
  const advance = Effect.gen(function* () {
    for (const series of [stores, logs]) {
      for (const copy of series) {
        if (!(yield* copy.advance)) break
        whole.add(copy)
      }
    }
  })

  /** Gives the counters of the chat's session.json. `closing` gives the records that follow the bundle's own. */
  const moveLogTo = Effect.fnUntraced(function* (
    events: string,
    closing: (activity: Activity) => ReadonlyArray<Entry>,
  ) {
    for (const [index, { to }] of logs.entries()) yield* fs.rename(to, join(events, segmentName(index)))
    const now = yield* Clock.currentTimeMillis
    const records = closing(backlog.activity).map((entry, index) => toLogged(entry, backlog.lastSeq + index + 1, now))
    for (const record of records) backlog.follow(record)
    const last = yield* fs.open(join(events, segmentName(Math.max(0, logs.length - 1))), "write")
    yield* last.write(logs.at(-1)?.size() ?? 0, Buffer.from(records.map(({ line }) => `${line}\n`).join("")))
    yield* last.sync
    return { lastSeq: backlog.lastSeq, settledSeq: backlog.settledSeq }
  }, Effect.scoped)

  return {
    fits: (other: Terms): boolean => keyOf(other) === keyOf(terms),
    advance,
    /** Of the files that have been read to their end. */
    checksums: (): ReadonlyMap<string, string> => new Map(Array.from(whole, (one) => [one.path, one.sha256()])),
    /** Fails unless every line of every file has passed. */
    verdict: Effect.suspend((): Effect.Effect<void, Problem> => {
      const short = copies.find((copy) => !whole.has(copy))
      if (problem !== undefined) return problem
      return short === undefined
        ? Effect.void
        : refusal("transfer.incomplete", `${quoted(short.path)} has become shorter`)
    }),
    stores: stores.map(({ target, to }) => ({ target, source: to })),
    dropped: dropped.counts,
    moveLogTo,
  }
})

export type Intake = Effect.Effect.Success<ReturnType<typeof openIntake>>
