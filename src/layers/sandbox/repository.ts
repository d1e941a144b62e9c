// The git repository around a chat's folder, and the files from which git takes commands to run.
import { basename, dirname, join, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { contains, expandHome, upFrom } from "../../domain/paths.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"
import { CannotConfine } from "./bubblewrap.ts"
import { realPathOf } from "./paths.ts"

export interface Repository {
  readonly top: string
  /** Holds HEAD and the index. */
  readonly gitDir: string
  /** Holds objects, refs, config and hooks. It differs from `gitDir` in a linked worktree. */
  readonly commonDir: string
}

/** The real path that one of git's pointer files names. */
const follow = Effect.fnUntraced(function* (file: string) {
  const text = yield* ifExists((yield* FileSystem).readText(file))
  return text === undefined
    ? undefined
    : yield* realPathOf(resolve(dirname(file), text.replace(/^gitdir: /, "").trim()))
})

/** Git's own search is not used, as it would believe a repository that an agent had planted. */
export const findRepository = Effect.fnUntraced(function* (cwd: string) {
  const fs = yield* FileSystem
  for (const top of upFrom(cwd)) {
    const dotGit = join(top, ".git")
    const type = (yield* ifExists(fs.lstat(dotGit)))?.type
    if (type === "directory" && (yield* realPathOf(join(dotGit, "HEAD"))) !== undefined) {
      return { top, gitDir: dotGit, commonDir: dotGit } satisfies Repository
    }
    const gitDir = type === "file" ? yield* follow(dotGit) : undefined
    if (gitDir === undefined) continue
    // A pointer counts only if its target is a worktree that points back, or a submodule of a folder above.
    const isWorktree = basename(dirname(gitDir)) === "worktrees" && (yield* follow(join(gitDir, "gitdir"))) === dotGit
    if (isWorktree) return { top, gitDir, commonDir: dirname(dirname(gitDir)) } satisfies Repository
    const isSubmodule = upFrom(dirname(top)).some((above) => contains(join(above, ".git", "modules"), gitDir))
    return isSubmodule ? ({ top, gitDir, commonDir: gitDir } satisfies Repository) : undefined
  }
  return undefined
})

export interface GitFacts {
  /** The folder of hooks, and submodules that are not checked out. */
  readonly folders: ReadonlyArray<string>
  /** Config files, and the scripts that hooks link to. */
  readonly files: ReadonlyArray<string>
  readonly name?: string | undefined
  readonly email?: string | undefined
}

export const readGitFacts = Effect.fnUntraced(function* (git: string, { top, gitDir, commonDir }: Repository) {
  const fs = yield* FileSystem
  const processes = yield* Processes
  const { env, userHome } = yield* Home
  const ask = Effect.fnUntraced(function* (...args: ReadonlyArray<string>) {
    const argv = [git, `--git-dir=${gitDir}`, `--work-tree=${top}`, "-c", "core.fsmonitor=false", ...args] as const
    const { code, stdout, stderr } = yield* processes.run({ argv, env, cwd: top })
    if (code !== 0) return yield* new CannotConfine({ message: `git cannot read ${top}: ${stderr.trim()}` })
    return stdout.toString().split("\0")
  })

  const fields = yield* ask("config", "--list", "--show-origin", "-z")
  const settings = fields.flatMap((origin, index) => {
    const [, key = "", value = ""] = /^(.*)\n([^]*)$/.exec(fields[index + 1] ?? "") ?? []
    return index % 2 === 0 && origin.startsWith("file:") ? { file: resolve(top, origin.slice(5)), key, value } : []
  })
  const last = (name: string): string | undefined => settings.findLast(({ key }) => key === name)?.value
  const pathOf = (base: string, value: string): string => resolve(base, expandHome(value, userHome))

  const hooks = pathOf(top, last("core.hookspath") ?? join(commonDir, "hooks"))
  const names = (yield* ifExists(fs.list(hooks))) ?? []
  const scripts = yield* Effect.forEach(names, (name) => realPathOf(join(hooks, name)))
  const included = settings.filter(({ key }) => /^include(if\..*)?\.path$/.test(key))
  // `git status` runs git inside each submodule, where an agent could otherwise put a repository of its own.
  const submodules = (yield* ask("ls-files", "--stage", "-z"))
    .filter((entry) => entry.startsWith("160000 "))
    .map((entry) => join(top, entry.slice(entry.indexOf("\t") + 1)))
  const absent = yield* Effect.filter(submodules, (path) =>
    Effect.map(realPathOf(join(path, ".git")), (found) => !found),
  )
  return {
    // Husky's hooks, in `_`, run the scripts beside that folder.
    folders: [basename(hooks) === "_" ? dirname(hooks) : hooks, ...absent],
    files: [
      ...scripts.filter((path) => path !== undefined),
      ...settings.map(({ file }) => file),
      ...included.map(({ file, value }) => pathOf(dirname(file), value)),
    ],
    name: last("user.name"),
    email: last("user.email"),
  } satisfies GitFacts
})
