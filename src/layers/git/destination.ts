// Whether a folder can take a chat's work, and what it has already.
import { existsSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { listed, type Stock, type Work, workRefusal } from "../../domain/work.ts"
import type { GitFailed } from "../../services/Git.ts"
import { gitIn, readable, records } from "./command.ts"
import { differences, knownCommits, lines, readLineage, refuseUnfinished, shallowFile } from "./objects.ts"
import { isTop, type Repository, repositoryAt } from "./repository.ts"
import { isCurrent, resolveName, type Snapshot, takeSnapshot } from "./snapshot.ts"
import { isCarried, shortLine } from "./status.ts"

/** What a working tree holds. */
interface Look {
  readonly repository: Repository
  readonly snapshot: Snapshot
  /** The snapshot that the chat left here, if it has been here. */
  readonly left: string | undefined
}

export interface Destination extends Look {
  /** Where it has the branch that travels. */
  readonly tip: string | null
}

export const lookAt = (repository: Repository, sessionId: string): Effect.Effect<Look, GitFailed> =>
  Effect.map(
    Effect.all([takeSnapshot(repository), readLineage(repository, sessionId)], { concurrency: 2 }),
    ([snapshot, [left]]) => ({ repository, snapshot, left }),
  )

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

const refuseBadName = Effect.fnUntraced(function* (branch: string) {
  if (/^[\w-]+(\/[\w-]+)*$/.test(branch)) return
  if ((yield* (yield* gitIn("/")).ask(["check-ref-format", `refs/heads/${branch}`])) !== undefined) return
  return yield* workRefusal("work.invalid", `${branch} is not a valid branch name`)
})

const refuseSparse = Effect.fnUntraced(function* ({ top, gitDirectory, ask }: Repository) {
  if (!existsSync(join(gitDirectory, "info", "sparse-checkout"))) return
  if ((yield* ask(["config", "--type=bool", "core.sparseCheckout"])) !== "true") return
  const message = `${top} is a sparse checkout, which would hide some of the work. Run \`git sparse-checkout disable\` there.`
  return yield* workRefusal("work.busy", message)
})

/**
 * Refuses a folder that the work would harm. Undefined stands for one that is missing or empty.
 * What an `earlier` look found is used again if nothing has changed.
 */
export const inspectDestination = Effect.fn("Work.inspect")(function* (
  top: string,
  work: Work,
  sessionId: string,
  earlier?: Look,
) {
  if (work.branch !== null) yield* refuseBadName(work.branch)
  if (!isTop(top)) return yield* Effect.as(refuseOccupied(top), undefined)

  const repository = earlier?.repository ?? (yield* repositoryAt(top))
  if (repository.objectFormat !== work.objectFormat) {
    return yield* workRefusal("work.unrelated", `${top} uses ${repository.objectFormat}, and the work does not`)
  }
  yield* refuseUnfinished(repository)
  yield* refuseSparse(repository)
  const isUnchanged = earlier !== undefined && (yield* isCurrent(repository, earlier.snapshot))
  const { snapshot, left } = isUnchanged ? earlier : yield* lookAt(repository, sessionId)
  yield* refuseDirty(repository, snapshot, work, left)
  let tip = work.branch === null ? null : snapshot.head
  if (work.branch !== null && work.branch !== snapshot.branch) {
    yield* refuseBranchInUse(repository, work.branch)
    tip = (yield* resolveName(repository, `refs/heads/${work.branch}`)) ?? null
  }
  const destination: Destination = { repository, snapshot, tip, left }
  return destination
})

const nothing: Stock = { current: [], tip: null, commits: [], hasHistory: false }

export const stockOf = Effect.fnUntraced(function* (destination: Destination | undefined, work: Work) {
  if (destination === undefined) return nothing
  const { repository, snapshot, tip } = destination
  const offered = new Set([...work.lineage, ...work.ancestors])
  const known = yield* knownCommits(repository, [...offered], ["--remotes", "--tags"])
  const [shared, tips] = [known.filter((id) => offered.has(id)), known.filter((id) => !offered.has(id))]
  const heads = snapshot.head === null ? [] : [snapshot.head]
  // Two clones that have drifted far apart still share their first commit.
  const roots =
    shared.length === 0 && heads.length > 0 ? yield* lines(repository, ["rev-list", "--max-parents=0", ...heads]) : []
  const stock: Stock = {
    current: [snapshot.commit, ...heads],
    tip,
    commits: [...shared, ...roots, ...tips].slice(0, 2000),
    hasHistory: heads.length > 0 && !existsSync(shallowFile(repository)),
  }
  return stock
})
