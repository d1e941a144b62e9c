// The chat's folder: writable, except for whatever git or an agent would later run from it, unconfined.
import { randomUUID } from "node:crypto"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as RcMap from "effect/RcMap"
import { contains, upFrom } from "../../domain/paths.ts"
import { harnesses } from "../../harness/registry.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"
import { CannotConfine, type Mount, mount } from "./bubblewrap.ts"
import { realPathOf } from "./paths.ts"
import type { GitFacts, Repository } from "./repository.ts"

const agentConfig = harnesses.flatMap(({ projectConfig }) => projectConfig)
const guardedNames = [...new Set([".git", ...agentConfig.map((path) => path.replace(/\/.*/, ""))])]
const hookManagers = [".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml"]

/** Bubblewrap takes 9,000 arguments. */
const maxMounts = 2000

/** With this file, git takes a folder that has no `.git` for a repository, and obeys the `config` beside it. */
const head = "HEAD"
const placeholderNames = [...guardedNames, head]

const removeIfEmpty = (path: string): Effect.Effect<void, never, FileSystem> =>
  Effect.gen(function* () {
    const fs = yield* FileSystem
    if ((yield* fs.lstat(path)).type === "directory" && (yield* fs.list(path)).length === 0) yield* fs.remove(path)
  }).pipe(Effect.ignore)

/** Removes those that a killed daemon left. No sandbox may be running. */
export const clearPlaceholders = (cwd: string): Effect.Effect<void, never, FileSystem> =>
  Effect.forEach(placeholderNames, (name) => removeIfEmpty(join(cwd, name)), { discard: true })

const isGitFolder = Effect.fnUntraced(function* (cwd: string) {
  const fs = yield* FileSystem
  const [headType, ...parts] = yield* Effect.forEach([head, "objects", "commondir"], (name) =>
    Effect.map(ifExists(fs.lstat(join(cwd, name))), (found) => found?.type),
  )
  return headType !== undefined && headType !== "directory" && parts.some(Boolean)
})

/** Inside a repository no placeholder can hold that name, since `git diff HEAD` would find it ambiguous. */
export const disarmFolder = Effect.fnUntraced(function* (cwd: string) {
  if (!(yield* isGitFolder(cwd))) return
  yield* (yield* FileSystem).rename(join(cwd, head), join(cwd, `${head}.${randomUUID().slice(0, 8)}.disabled`))
  yield* Effect.logWarning(`a confined agent made ${cwd} look like a git repository, so its ${head} was renamed`)
})

/**
 * Only a name that exists can be made read-only, so an empty folder, which git ignores, holds each missing one.
 * It stays until the last sandbox that needs it has ended: removing it would lift the mount in the others.
 */
export const makePlaceholders = Effect.flatMap(FileSystem, (fs) =>
  RcMap.make({
    lookup: (path: string) => Effect.acquireRelease(fs.makeDirectory(path), () => removeIfEmpty(path)),
  }),
)
type Placeholders = Effect.Effect.Success<typeof makePlaceholders>

/** The repositories and agent settings further down. A folder that cannot be read is closed to the agent too. */
const findNested = Effect.fnUntraced(function* (cwd: string) {
  const named = guardedNames.flatMap((name) => ["-o", "-name", name]).slice(1)
  const skipped = ["-name", "node_modules", "-prune"]
  const argv = [
    "find",
    cwd,
    "-mindepth",
    "1",
    ...skipped,
    "-o",
    "(",
    ...named,
    ")",
    "-prune",
    "!",
    "-type",
    "l",
    "-print0",
  ] as const
  const { stdout } = yield* (yield* Processes).run({ argv, env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" } })
  return stdout.toString().split("\0").slice(0, -1)
})

/** Makes one path below `root` read-only. The folders on the way become mounts too, which cannot be renamed. */
const guard = Effect.fnUntraced(function* (placeholders: Placeholders, root: string, target: string) {
  const fs = yield* FileSystem
  const mounts: Array<Mount> = []
  for (const path of upFrom(target)
    .filter((step) => contains(root, dirname(step)))
    .toReversed()) {
    const type = (yield* ifExists(fs.lstat(path)))?.type
    if (type === "symlink") {
      return yield* new CannotConfine({
        message: `${path} is a symbolic link, which the agent could replace. Put the real file or folder there`,
      })
    }
    // An empty folder may be another sandbox's placeholder, or one left by a crash.
    const isEmpty =
      type === "directory" &&
      placeholderNames.some((name) => path === join(root, name)) &&
      (yield* fs.list(path)).length === 0
    if (type === undefined || isEmpty) yield* RcMap.get(placeholders, path)
    if (type !== "directory" || path === target) return [...mounts, mount("read", path)]
    mounts.push(mount("write", path))
  }
  return [mount("read", target)]
})

interface Folder {
  readonly cwd: string
  readonly repository: Repository | undefined
  readonly facts: GitFacts | undefined
  readonly allowCommits: boolean
}

export const folderMounts = Effect.fnUntraced(function* (
  placeholders: Placeholders,
  { cwd, repository, facts, allowCommits }: Folder,
) {
  const fs = yield* FileSystem
  const open = allowCommits ? repository : undefined
  const roots = [cwd, ...(open === undefined || contains(cwd, open.commonDir) ? [] : [open.commonDir])]
  const existing = (paths: ReadonlyArray<string>) =>
    Effect.map(Effect.forEach(paths, realPathOf), (found) => found.filter((path) => path !== undefined))

  for (const file of facts?.files.filter((path) => contains(cwd, path)) ?? []) {
    // A placeholder would break git here.
    if ((yield* ifExists(fs.lstat(file))) === undefined) {
      return yield* new CannotConfine({ message: `git's config includes ${file}. Create it, or the agent could` })
    }
  }
  const gitPaths = [...(facts?.folders ?? []), ...(facts?.files ?? [])]
  const insideGit = open && [
    join(open.commonDir, "hooks"),
    ...(yield* existing([
      ...["modules", "info"].map((name) => join(open.commonDir, name)),
      ...["commondir", "gitdir"].map((name) => join(open.gitDir, name)),
    ])),
  ]
  const guarded = new Set([
    ...guardedNames.map((name) => join(cwd, name)),
    ...(yield* findNested(cwd)),
    ...gitPaths,
    ...(yield* existing([...gitPaths, ...[...agentConfig, ...hookManagers].map((path) => join(cwd, path))])),
    repository?.commonDir ?? join(cwd, head),
    ...(insideGit ?? []),
  ])
  if (open !== undefined) guarded.delete(open.commonDir)

  const mounts = new Map(roots.map((root) => [root, mount("write", root)]))
  for (const target of guarded) {
    const root = roots.find((each) => contains(each, target))
    if (
      root === undefined ||
      upFrom(target)
        .slice(1)
        .some((above) => guarded.has(above) && contains(root, above))
    )
      continue
    for (const entry of yield* guard(placeholders, root, target)) {
      if (entry.access === "read" || !mounts.has(entry.path)) mounts.set(entry.path, entry)
    }
  }
  if (mounts.size > maxMounts) {
    return yield* new CannotConfine({
      message: `${cwd} holds so many repositories and agent settings that it needs over ${maxMounts} mounts`,
    })
  }
  return [...mounts.values()]
})

/** Refuses a folder that the agent could not be given without more. */
export const checkFolder = Effect.fnUntraced(function* (cwd: string, secrets: ReadonlyArray<string>) {
  const { userHome } = yield* Home
  const real = yield* (yield* FileSystem).realPath(cwd)
  if (real !== cwd) return yield* new CannotConfine({ message: `its folder ${cwd} now leads to ${real}` })
  if (yield* isGitFolder(cwd))
    return yield* new CannotConfine({ message: `its folder ${cwd} is a bare git repository` })
  const held = [(yield* realPathOf(userHome)) ?? userHome, ...secrets].find((path) => contains(cwd, path))
  const clash = held ?? secrets.find((path) => contains(path, cwd))
  if (clash !== undefined) {
    return yield* new CannotConfine({ message: `its folder ${cwd} would let it change ${clash}` })
  }
})
