// Questions about objects and refs that both ends of a move ask.
import { existsSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { type WorkRefused, workLimits, workRefusal } from "../../domain/work.ts"
import type { GitFailed } from "../../services/Git.ts"
import { type GitCommand, type RunOptions, records, terminated } from "./command.ts"
import { onDisk, type Repository } from "./repository.ts"
import { commitTree } from "./snapshot.ts"

export const lines = (git: GitCommand, args: ReadonlyArray<string>, options?: RunOptions) =>
  Effect.map(git.run(args, options), (output) => records(output, "\n"))

/** Those of the ids that are commits here, and the tips of `refs`, such as `--tags`. */
export const knownCommits = (
  git: GitCommand,
  ids: ReadonlyArray<string>,
  refs: ReadonlyArray<string> = [],
): Effect.Effect<Array<string>, GitFailed> =>
  ids.length + refs.length === 0
    ? Effect.succeed([])
    : // Unlike `cat-file`, this does not try to fetch what a partial clone lacks.
      lines(git, ["rev-list", "--no-walk=unsorted", "--ignore-missing", "--missing=allow-any", "--stdin", ...refs], {
        input: terminated(ids, "\n"),
      })

export const isAncestor = (git: GitCommand, older: string, newer: string): Effect.Effect<boolean, GitFailed> =>
  older === newer
    ? Effect.succeed(true)
    : Effect.map(git.ask(["merge-base", "--is-ancestor", older, newer]), (answer) => answer !== undefined)

export const diverged = (branch: string): WorkRefused =>
  workRefusal(
    "work.diverged",
    `the destination's branch ${branch} has commits that the chat's branch lacks. ` +
      "Merge them on the chat's side, or rename the destination's branch with `git branch -m`.",
  )

export interface Difference {
  readonly path: string
  readonly isAdded: boolean
  readonly isDeleted: boolean
  readonly isSubmodule: boolean
}

export const differences = (git: GitCommand, from: string, to: string): Effect.Effect<Array<Difference>, GitFailed> =>
  from === to
    ? Effect.succeed([])
    : Effect.map(git.run(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]), (output) =>
        Array.from(output.matchAll(/:(\d+) (\d+) [^\0]+\0([^\0]+)\0/g), ([, oldMode, newMode, path = ""]) => ({
          path,
          isAdded: oldMode === "000000",
          isDeleted: newMode === "000000",
          isSubmodule: oldMode === "160000" || newMode === "160000",
        })),
      )

export const shallowFile = ({ commonDirectory }: Repository): string => join(commonDirectory, "shallow")

export const shallowCommits = (repository: Repository): Effect.Effect<Array<string>, GitFailed> =>
  existsSync(shallowFile(repository))
    ? onDisk(async () => records(await readFile(shallowFile(repository), "latin1"), "\n"))
    : Effect.succeed([])

const operations = {
  MERGE_HEAD: "merge",
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick or revert",
  BISECT_LOG: "bisect",
}

/** The state of an unfinished operation cannot travel, and must not be written over. */
export function refuseUnfinished({ top, gitDirectory }: Repository): Effect.Effect<void, WorkRefused> {
  const found = Object.entries(operations).find(([file]) => existsSync(join(gitDirectory, file)))
  return found === undefined
    ? Effect.void
    : workRefusal("work.busy", `a git ${found[1]} is in progress in ${top}. Finish or abort it first.`)
}

const lineageFormat = "acpmux.lineage.v1"
const lineageRef = (sessionId: string): string => `refs/acpmux/chats/${sessionId}`

/** The snapshot that this chat last brought here or took away, and then those that it grew from. */
export const readLineage = (git: GitCommand, sessionId: string): Effect.Effect<Array<string>, GitFailed> =>
  Effect.map(git.run(["for-each-ref", "--format=%(subject)", lineageRef(sessionId)]), (subject) => {
    const [format, ...snapshots] = subject.split(" ")
    return format === lineageFormat ? snapshots : []
  })

/** The ref also keeps the snapshot's objects, which the next move then need not send. */
export const writeLineage = Effect.fnUntraced(function* (
  repository: Repository,
  sessionId: string,
  { snapshot, lineage }: { readonly snapshot: string; readonly lineage: ReadonlyArray<string> },
) {
  const message = [lineageFormat, ...[...new Set([snapshot, ...lineage])].slice(0, workLimits.lineage)].join(" ")
  const marker = yield* commitTree(repository, `${snapshot}^{tree}`, snapshot, message)
  yield* repository.run(["update-ref", "--no-deref", lineageRef(sessionId), marker])
})
