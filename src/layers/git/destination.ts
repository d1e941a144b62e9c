// Whether a folder can take a chat's work, and what it has already.
import { existsSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { listed, type Stock, type Work, workRefusal } from "../../domain/work.ts"
import { gitIn, readable, records } from "./command.ts"
import { differences, knownCommits, lines, readLineage, refuseUnfinished, shallowFile } from "./objects.ts"
import { type Repository, repositoryAt } from "./repository.ts"
import { resolveName, type Snapshot, takeSnapshot } from "./snapshot.ts"
import { isCarried, shortLine } from "./status.ts"

export interface Destination {
  readonly repository: Repository
  readonly snapshot: Snapshot
  /** Where it has the branch that travels. */
  readonly tip: string | null
}

const refuseDirty = Effect.fnUntraced(function* (
  repository: Repository,
  { commit, changes }: Snapshot,
  work: Work,
  left: string | undefined,
) {
  const dirty = changes.filter(isCarried).map(shortLine)
  // What the chat left here may go only if the work that arrives grew from it.
  const base = work.lineage.find((snapshot) => snapshot === left)
  if (dirty.length === 0 || commit === work.snapshot || commit === base) return
  const since = base === undefined ? [] : yield* differences(repository, base, commit)
  const [problem, paths] =
    since.length > 0
      ? ["has changed since the chat left it", since.map(({ path }) => readable(path))]
      : ["has uncommitted changes", dirty]
  const advice = "Put them away there with `git stash -u`, or name another folder with --cwd."
  return yield* workRefusal("work.dirty", `${repository.top} ${problem}:${listed(paths)}\n${advice}`)
})

/** Each working tree of the repository, as the lines that git lists for it. */
export const worktrees = (repository: Repository) =>
  Effect.map(repository.run(["worktree", "list", "--porcelain"]), (output) =>
    records(readable(output), "\n\n").map((entry) => entry.split("\n")),
  )

const refuseBranchInUse = Effect.fnUntraced(function* (repository: Repository, branch: string) {
  const other = (yield* worktrees(repository)).find((entry) => entry.includes(`branch refs/heads/${branch}`))
  if (other === undefined) return
  const message = `the branch ${branch} is checked out in the ${other[0]}. Name that folder with --cwd.`
  return yield* workRefusal("work.busy", message)
})

function refuseOccupied(top: string) {
  const names = !existsSync(top) ? [] : statSync(top).isDirectory() ? readdirSync(top) : [top]
  const advice = "Name another folder with --cwd, or move the chat alone with --no-files."
  return names.length === 0
    ? Effect.void
    : workRefusal("work.occupied", `${top} is not the top of a git repository, and holds:${listed(names)}\n${advice}`)
}

/** Refuses a folder that the work would harm. Undefined stands for one that is missing or empty. */
export const inspectDestination = Effect.fn("Work.inspect")(function* (top: string, work: Work, sessionId: string) {
  const ref = work.branch === null ? undefined : `refs/heads/${work.branch}`
  if (ref !== undefined && (yield* (yield* gitIn("/")).ask(["check-ref-format", ref])) === undefined) {
    return yield* workRefusal("work.invalid", `${work.branch} is not a valid branch name`)
  }
  if (!existsSync(join(top, ".git"))) return yield* Effect.as(refuseOccupied(top), undefined)

  const repository = yield* repositoryAt(top)
  if (repository.objectFormat !== work.objectFormat) {
    return yield* workRefusal("work.unrelated", `${top} uses ${repository.objectFormat}, and the work does not`)
  }
  yield* refuseUnfinished(repository)
  const [snapshot, [left], tip = null, sparse] = yield* Effect.all(
    [
      takeSnapshot(repository),
      readLineage(repository, sessionId),
      ref === undefined ? Effect.succeed(undefined) : resolveName(repository, ref),
      repository.ask(["config", "--type=bool", "core.sparseCheckout"]),
    ],
    { concurrency: "unbounded" },
  )
  if (sparse === "true") {
    const message = `${top} is a sparse checkout, which would hide some of the work. Run \`git sparse-checkout disable\` there.`
    return yield* workRefusal("work.busy", message)
  }
  yield* refuseDirty(repository, snapshot, work, left)
  if (work.branch !== null && work.branch !== snapshot.branch) yield* refuseBranchInUse(repository, work.branch)
  return { repository, snapshot, tip } satisfies Destination as Destination
})

export const stockOf = Effect.fnUntraced(function* (destination: Destination | undefined, work: Work) {
  if (destination === undefined) return { current: [], tip: null, commits: [], hasHistory: false } as Stock
  const { repository, snapshot, tip } = destination
  const [shared, tips] = yield* Effect.all(
    [
      knownCommits(repository, [...work.lineage, ...work.ancestors]),
      lines(repository, ["rev-list", "--no-walk", "--remotes", "--tags"]),
    ],
    { concurrency: 2 },
  )
  const heads = snapshot.head === null ? [] : [snapshot.head]
  // Two clones that have drifted far apart still share their first commit.
  const roots =
    shared.length === 0 && heads.length > 0 ? yield* lines(repository, ["rev-list", "--max-parents=0", ...heads]) : []
  return {
    current: [snapshot.commit, ...heads],
    tip,
    commits: [...shared, ...roots, ...tips].slice(0, 2000),
    hasHistory: heads.length > 0 && !existsSync(shallowFile(repository)),
  } satisfies Stock as Stock
})
