// The source's view of its work.
import { existsSync, realpathSync } from "node:fs"
import { join, relative } from "node:path"
import * as Effect from "effect/Effect"
import { plural } from "../../domain/text.ts"
import { listed, type Work, workRefusal } from "../../domain/work.ts"
import { readable, records } from "./command.ts"
import { lines, readLineage, refuseUnfinished, shallowCommits } from "./objects.ts"
import { entryFinder, isFileAt, isTop, type Repository, repositoryAt } from "./repository.ts"
import { isCurrent, type Snapshot, takeSnapshot } from "./snapshot.ts"
import { isCarried, plannedPaths, readStatus, shortLine, type Status } from "./status.ts"

export interface Description {
  readonly repository: Repository
  readonly snapshot: Snapshot
  readonly work: Work
}

const hasSubmodules = ({ top }: Repository): boolean => existsSync(join(top, ".gitmodules"))

const submoduleNotes = Effect.fnUntraced(function* (repository: Repository, { changes }: Status) {
  const entries = hasSubmodules(repository) ? yield* repository.run(["ls-files", "-sz"]) : ""
  const submodules = Array.from(entries.matchAll(/(?:^|\0)160000 [^\t]+\t([^\0]+)/g), ([, path = ""]) => readable(path))
  const dirty = yield* Effect.filter(submodules, (path) => {
    const top = join(repository.top, path)
    return isTop(top)
      ? Effect.flatMap(repositoryAt(top), readStatus).pipe(
          Effect.match({ onFailure: () => true, onSuccess: ({ changes }) => changes.length > 0 }),
        )
      : Effect.succeed(false)
  })
  const changed = new Set([...dirty, ...changes.filter((one) => one.isRepository).map(({ path }) => readable(path))])
  return [
    submodules.length > 0 && "The content of submodules does not travel: run `git submodule update --init` there.",
    changed.size > 0 && `Changes inside these submodules and nested repositories stay behind:${listed([...changed])}`,
  ].filter((note) => note !== false)
})

const filterNotes = (repository: Repository) =>
  repository.run(["ls-files", "-z", "--", ":(exclude,attr:!filter)"], { env: { GIT_LITERAL_PATHSPECS: "0" } }).pipe(
    Effect.map((output) => records(output).map(readable)),
    Effect.map((paths) =>
      paths.length === 0
        ? []
        : [
            `LFS objects do not travel, and no git filter is run. Unless edited, ${plural(paths.length, "file")} ` +
              `will arrive as git stores them (for LFS, run \`git lfs pull\` there):${listed(paths, 5)}`,
          ],
    ),
  )

/** `git status` shows no edit to a file marked assume-unchanged or skip-worktree, so no snapshot holds one. */
const overlookedNotes = (repository: Repository) =>
  Effect.map(repository.run(["ls-files", "-vz"]), (output) => {
    const find = entryFinder(repository)
    const paths = Array.from(output.matchAll(/(?:^|\0)[a-zS] ([^\0]+)/g), ([, path = ""]) => path)
    const present = paths.filter((path) => isFileAt(find, path)).map(readable)
    return present.length === 0 ? [] : [`Git is told to overlook these, so any edits stay behind:${listed(present, 5)}`]
  })

/** An `earlier` description of the same work is used again if nothing has changed. */
export const describeWork = Effect.fn("Work.describe")(function* (
  repository: Repository,
  { cwd, sessionId }: { readonly cwd: string; readonly sessionId: string },
  earlier?: Description,
) {
  yield* refuseUnfinished(repository)
  if (earlier !== undefined && !hasSubmodules(repository) && (yield* isCurrent(repository, earlier.snapshot)))
    return earlier
  const [snapshot, ancestors, lineage, shallow, filtered, overlooked] = yield* Effect.all(
    [
      takeSnapshot(repository),
      lines(repository, ["rev-list", "--max-count=256", "--ignore-missing", "HEAD", "--"]),
      readLineage(repository, sessionId),
      shallowCommits(repository),
      filterNotes(repository),
      overlookedNotes(repository),
    ],
    { concurrency: "unbounded" },
  )
  const conflicts = snapshot.changes.filter(({ isConflict }) => isConflict).map(shortLine)
  if (conflicts.length > 0) {
    return yield* workRefusal("work.busy", `resolve the conflicts in ${repository.top} first:${listed(conflicts)}`)
  }
  const changes = snapshot.changes.filter(isCarried)
  const count = (pattern: RegExp): number => changes.filter(({ code }) => pattern.test(code)).length
  const work: Work = {
    objectFormat: repository.objectFormat === "sha256" ? "sha256" : "sha1",
    branch: snapshot.branch,
    head: snapshot.head,
    prefix: relative(repository.top, realpathSync(cwd)),
    snapshot: snapshot.commit,
    lineage,
    ancestors,
    shallow,
    planned: plannedPaths(snapshot),
    counts: { staged: count(/^[^ ?]/), unstaged: count(/[^ ?]$/), untracked: count(/\?/) },
    changes: changes.slice(0, 200).map(shortLine),
    leftOut: [...(yield* submoduleNotes(repository, snapshot)), ...filtered, ...overlooked],
  }
  const description: Description = { repository, snapshot, work }
  return description
})
