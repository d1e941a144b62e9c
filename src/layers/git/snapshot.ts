// A snapshot is two commits on top of HEAD, on no branch: the index, and on that the working tree.
import { createHash } from "node:crypto"
import { existsSync, lstatSync } from "node:fs"
import { cp, mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type { GitFailed } from "../../services/Git.ts"
import { type RunOptions, terminated } from "./command.ts"
import { entryFinder, onDisk, pathIn, type Repository } from "./repository.ts"
import { readStatus, type Status } from "./status.ts"

export interface Snapshot extends Status {
  /** The same state always gives the same commit. */
  readonly commit: string
  readonly indexTree: string
  readonly workTree: string
  readonly fingerprint: string | undefined
}

/** The options that make a command use an index of our own. */
export type ScratchIndex = RunOptions

/** A copy of the real index, which spares git from reading each file again. */
export const scratchIndex = Effect.fnUntraced(function* ({ gitDirectory }: Repository) {
  const folder = yield* Effect.acquireRelease(
    onDisk(() => mkdtemp(join(tmpdir(), "acpmux-index-"))),
    (made) => Effect.ignoreLogged(onDisk(() => rm(made, { recursive: true, force: true }))),
  )
  const [real, copy] = [join(gitDirectory, "index"), join(folder, "index")]
  // Git rereads a file that changed in the same instant as the index, which it tells by the index's own time.
  if (existsSync(real)) yield* onDisk(() => cp(real, copy, { preserveTimestamps: true, dereference: true }))
  const index: ScratchIndex = { env: { GIT_INDEX_FILE: copy } }
  return index
})

/** Makes an index hold what the disk has at the `present` paths, and nothing at the `absent` ones. */
export const updateIndex = (
  repository: Repository,
  index: ScratchIndex,
  { present, absent }: { readonly present: ReadonlyArray<string>; readonly absent: ReadonlyArray<string> },
): Effect.Effect<void, GitFailed> => {
  const update = (paths: ReadonlyArray<string>, ...flags: ReadonlyArray<string>) =>
    paths.length === 0
      ? Effect.void
      : repository.run(["update-index", ...flags, "-z", "--stdin"], { ...index, input: terminated(paths) })
  // A path with nothing at it needs no force, which mostly saves a process.
  const find = entryFinder(repository)
  const [gone, standing] = [absent.filter((path) => !find(path)), absent.filter((path) => find(path))]
  return Effect.asVoid(
    Effect.zipRight(
      update(standing, "--force-remove"),
      update([...gone, ...present], "--add", "--remove", "--replace"),
    ),
  )
}

const fixedIdentity = Object.fromEntries(
  ["AUTHOR", "COMMITTER"].flatMap((role) => [
    [`GIT_${role}_NAME`, "acpmux"],
    [`GIT_${role}_EMAIL`, "acpmux@localhost"],
    [`GIT_${role}_DATE`, "2000-01-01T00:00:00Z"],
  ]),
)

export const commitTree = (repository: Repository, tree: string, parent: string | null, message: string) =>
  repository.run(["commit-tree", "--no-gpg-sign", "-m", message, ...(parent === null ? [] : ["-p", parent]), tree], {
    env: fixedIdentity,
  })

/** A second write this soon after a first may get the same timestamp. */
const clockTickMs = 25

/** Changes whenever the work does. Undefined where timestamps could miss a change. */
function fingerprintOf(repository: Repository, { branch, head, changes }: Status): string | undefined {
  const settledBefore = BigInt(Date.now() - clockTickMs)
  const hash = createHash("sha256").update(`${branch} ${head}`)
  for (const { path, record, isOnDisk } of changes) {
    const info = isOnDisk ? lstatSync(pathIn(repository, path), { bigint: true, throwIfNoEntry: false }) : undefined
    // Some file systems keep whole seconds only.
    if (info !== undefined && (info.ctimeMs >= settledBefore || info.ctimeNs % 1_000_000_000n === 0n)) return undefined
    hash.update(`\0${record}\0${info?.ino} ${info?.size} ${info?.ctimeNs}`)
  }
  return hash.digest("hex")
}

/** Whether a new snapshot would be the same, for a fraction of its cost. False when in doubt. */
export const isCurrent = (repository: Repository, { fingerprint }: Snapshot): Effect.Effect<boolean, GitFailed> =>
  fingerprint === undefined
    ? Effect.succeed(false)
    : Effect.map(readStatus(repository), (status) => fingerprintOf(repository, status) === fingerprint)

/** Writes objects and nothing else. A file with a conflict is saved as the working tree has it. */
export const takeSnapshot = Effect.fnUntraced(function* (repository: Repository) {
  const copy = scratchIndex(repository)
  const [status, first, second] = yield* Effect.all([readStatus(repository), copy, copy], { concurrency: 3 })
  const fingerprint = fingerprintOf(repository, status)

  const save = (index: ScratchIndex, changes: Status["changes"]) =>
    updateIndex(repository, index, {
      present: changes.filter(({ isOnDisk }) => isOnDisk).map(({ path }) => path),
      absent: changes.filter(({ isOnDisk }) => !isOnDisk).map(({ path }) => path),
    }).pipe(Effect.zipRight(repository.run(["write-tree"], index)))

  const conflicts = status.changes.filter(({ isConflict }) => isConflict)
  const saveStaged = Effect.gen(function* () {
    const tree = yield* save(first, conflicts)
    return [tree, yield* commitTree(repository, tree, status.head, "acpmux: staged changes")] as const
  })
  // Not `git add`, which runs git inside each submodule.
  const unstaged = status.changes.filter((one) => one.isConflict || (one.code[1] !== " " && !one.isRepository))
  const [changedTree, [indexTree, staged]] = yield* Effect.all(
    [unstaged.length === 0 ? Effect.succeed(undefined) : save(second, unstaged), saveStaged],
    { concurrency: 2 },
  )
  const workTree = changedTree ?? indexTree
  const commit = yield* commitTree(repository, workTree, staged, "acpmux: working tree")
  const snapshot: Snapshot = { ...status, commit, indexTree, workTree, fingerprint }
  return snapshot
}, Effect.scoped)

/** The object that a name stands for, if there is one. */
export const resolveName = (repository: Repository, name: string): Effect.Effect<string | undefined, GitFailed> =>
  repository.ask(["rev-parse", "--quiet", "--verify", "--end-of-options", name])
