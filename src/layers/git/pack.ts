// Packs the objects that the destination lacks.
import { createHash } from "node:crypto"
import { createWriteStream } from "node:fs"
import { text } from "node:stream/consumers"
import { pipeline } from "node:stream/promises"
import * as Effect from "effect/Effect"
import { type Pack, type Stock, type Work, workLimits, workRefusal } from "../../domain/work.ts"
import { Processes } from "../../services/Processes.ts"
import { gitFailed, terminated } from "./command.ts"
import { differences, diverged, isAncestor, knownCommits } from "./objects.ts"
import { entryFinder, isFileAt, type Repository } from "./repository.ts"

const writePack = Effect.fnUntraced(function* (repository: Repository, revisions: string, file: string) {
  // One thread gives the same bytes each time, so that a second attempt can resume the first.
  const args = ["pack-objects", "--revs", "--thin", "--delta-base-offset", "--threads=1", "--quiet", "--stdout"]
  const failed = (cause: unknown) => gitFailed(args, repository.top, String(cause))
  const child = yield* Effect.mapError((yield* Processes).spawn(repository.command(args)), failed)
  child.stdin.end(revisions)
  const hash = createHash("sha256")
  let size = 0
  async function* measured(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      size += chunk.length
      if (size > workLimits.packBytes) return
      hash.update(chunk)
      yield chunk
    }
  }
  const [stderr] = yield* Effect.tryPromise({
    try: (signal) =>
      Promise.all([
        text(child.stderr),
        pipeline(child.stdout, measured, createWriteStream(file, { mode: 0o600 }), { signal }),
      ]),
    catch: failed,
  })
  if (size > workLimits.packBytes) {
    const limit = `${workLimits.packBytes / 2 ** 30} GiB`
    return yield* workRefusal("work.size", `the work is over the limit of ${limit}. Clone the repository there first.`)
  }
  if ((yield* child.exited).code !== 0) return yield* failed(stderr)
  return { size, sha256: hash.digest("hex") }
}, Effect.scoped)

/** A file that became ignored is missing from the snapshot just as a deleted one is. The disk tells them apart. */
const nowIgnored = Effect.fnUntraced(function* (repository: Repository, base: string | undefined, snapshot: string) {
  const find = entryFinder(repository)
  const changed = base === undefined ? [] : yield* differences(repository, base, snapshot)
  return changed.filter(({ path, isDeleted }) => isDeleted && isFileAt(find, path)).map(({ path }) => path)
})

/** Refuses work that the destination's history cannot take, and gives the commits that both have. */
export const commonCommits = Effect.fnUntraced(function* (repository: Repository, work: Work, stock: Stock) {
  const { current, tip, commits } = stock
  const common = yield* knownCommits(repository, [...current, ...(tip === null ? [] : [tip]), ...commits])
  if (stock.hasHistory && common.length === 0 && work.shallow.length === 0) {
    return yield* workRefusal("work.unrelated", "the destination holds another repository. Name a folder with --cwd.")
  }
  if (
    tip !== null &&
    !(work.head !== null && common.includes(tip) && (yield* isAncestor(repository, tip, work.head)))
  ) {
    return yield* diverged(work.branch ?? "")
  }
  return common
})

export const packWork = Effect.fn("Work.pack")(function* (
  repository: Repository,
  work: Work,
  stock: Stock,
  file: string,
) {
  const common = yield* commonCommits(repository, work, stock)
  const without = common.map((commit) => `^${commit}`)
  const base = stock.current.find((commit) => common.includes(commit))
  const [written, commits, ignored] = yield* Effect.all(
    [
      writePack(repository, terminated([work.snapshot, ...without], "\n"), file),
      work.head === null
        ? Effect.succeed("0")
        : repository.run(["rev-list", "--count", "--stdin"], { input: terminated([work.head, ...without], "\n") }),
      nowIgnored(repository, base, work.snapshot),
    ],
    { concurrency: "unbounded" },
  )
  const pack: Pack = { ...written, commits: Number(commits), ignored }
  return pack
})
