// Changes a working tree, its index and its HEAD from one state to another, and back.
import { rm } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { Checkout, TreeState } from "../../domain/work.ts"
import { terminated } from "./command.ts"
import { differences } from "./objects.ts"
import { entryFinder, isFileAt, isTop, onDisk, type Repository, repositoryAt } from "./repository.ts"
import { resolveName, type ScratchIndex, scratchIndex, updateIndex } from "./snapshot.ts"

const reflog = ["-m", "acpmux transfer"]

/** An index that holds `tree`, except that it follows the disk at `paths`. */
export const treeWith = Effect.fnUntraced(function* (
  repository: Repository,
  tree: string,
  paths: ReadonlyArray<string>,
) {
  const index = yield* scratchIndex(repository)
  const find = entryFinder(repository)
  yield* repository.run(["read-tree", "--reset", "-i", "--no-recurse-submodules", tree], index)
  yield* updateIndex(repository, index, {
    present: paths.filter((path) => isFileAt(find, path)),
    absent: paths.filter((path) => !isFileAt(find, path)),
  })
  return { index, tree: paths.length === 0 ? tree : yield* repository.run(["write-tree"], index) }
})

/** Git refuses, before it writes anything, if a file is no longer as the index found it. */
const switchFiles = (repository: Repository, index: ScratchIndex, from: string, to: string) =>
  repository.run(["read-tree", "-m", "-u", "--no-recurse-submodules", from, to], index)

const setIndex = Effect.fnUntraced(function* (repository: Repository, { indexTree, planned }: TreeState) {
  yield* repository.run(["read-tree", "--reset", "-i", "--no-recurse-submodules", indexTree])
  if (planned.length === 0) return
  const args = ["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"]
  yield* repository.run(args, { input: terminated(planned) })
})

const setHead = (repository: Repository, { branch, head }: TreeState) =>
  branch === null
    ? repository.run(["update-ref", ...reflog, "--no-deref", "HEAD", head ?? ""])
    : repository.run(["symbolic-ref", ...reflog, "HEAD", `refs/heads/${branch}`])

/** Fails if the branch is not at `from`. Null stands for no branch. */
const moveBranch = (repository: Repository, branch: string | null, from: string | null, to: string | null) => {
  const ref = `refs/heads/${branch}`
  return branch === null || from === to
    ? Effect.void
    : repository.run(["update-ref", ...reflog, ...(to === null ? ["-d", ref] : [ref, to]), from ?? ""])
}

/** `index` holds `before.workTree`. */
export const applyCheckout = Effect.fn("Work.apply")(function* (
  repository: Repository,
  index: ScratchIndex,
  { isNew, tip, before, after }: Checkout,
) {
  if (before.workTree !== after.workTree) yield* switchFiles(repository, index, before.workTree, after.workTree)
  yield* setIndex(repository, after)
  // Or each `git status` would read every file, until one could write the index, which a confined agent's cannot.
  if (isNew) yield* repository.run(["update-index", "-q", "--ignore-submodules", "--refresh"])
  yield* moveBranch(repository, after.branch, tip, after.head)
  if (after.branch === null || after.branch !== before.branch) yield* setHead(repository, after)
})

/**
 * Takes a checkout back, however far it got. If someone has worked in the tree since, it is theirs: nothing is
 * touched, and the answer is false.
 */
export const undoCheckout = Effect.fn("Work.undo")(function* ({ top, isNew, tip, before, after }: Checkout) {
  if (!isTop(top)) return true
  const repository = yield* repositoryAt(top)
  const head = (yield* resolveName(repository, "HEAD")) ?? null
  const branchNow =
    after.branch === null ? null : ((yield* resolveName(repository, `refs/heads/${after.branch}`)) ?? null)
  if (![before.head, after.head].includes(head) || ![tip, after.head].includes(branchNow)) return false

  const paths = (yield* differences(repository, before.workTree, after.workTree))
    .filter(({ isSubmodule }) => !isSubmodule)
    .map(({ path }) => path)
  const now = yield* treeWith(repository, before.workTree, paths)
  const unlike = (tree: string) =>
    Effect.map(differences(repository, tree, now.tree), (found) => found.filter(({ isDeleted }) => !isDeleted))
  const notBefore = new Set((yield* unlike(before.workTree)).map(({ path }) => path))
  if ((yield* unlike(after.workTree)).some(({ path }) => notBefore.has(path))) return false

  yield* switchFiles(repository, now.index, now.tree, before.workTree)
  if (isNew) return yield* Effect.as(removeRepository(top), true)
  yield* setHead(repository, before)
  yield* moveBranch(repository, after.branch, branchNow, tip)
  yield* setIndex(repository, before)
  return true
}, Effect.scoped)

export const removeRepository = (top: string) => onDisk(() => rm(join(top, ".git"), { recursive: true, force: true }))
