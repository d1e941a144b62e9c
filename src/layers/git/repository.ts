// Git works on the real disk, so the files that it shares with us are reached there too, not through FileSystem.
import { existsSync, lstatSync, realpathSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { digText } from "../../domain/json.ts"
import { contains, upFrom } from "../../domain/paths.ts"
import { GitFailed } from "../../services/Git.ts"
import { Home } from "../../services/Home.ts"
import { asBytes, type GitCommand, gitIn, probeKey, programKeys, readable, records, switchOff } from "./command.ts"

export interface Repository extends GitCommand {
  /** The top of the working tree, where its commands run. */
  readonly top: string
  readonly gitDirectory: string
  /** Differs from `gitDirectory` in a linked worktree. */
  readonly commonDirectory: string
  readonly objectFormat: string
}

export const onDisk = <A>(action: () => Promise<A>): Effect.Effect<A, GitFailed> =>
  Effect.uninterruptible(
    Effect.tryPromise({ try: action, catch: (error) => new GitFailed({ message: digText(error, "message") ?? "" }) }),
  )

/** As git does, it passes over an empty `.git`, which a sandbox puts in a folder that has none. */
export function isTop(folder: string): boolean {
  const dotGit = join(folder, ".git")
  return existsSync(join(dotGit, "HEAD")) || (existsSync(dotGit) && statSync(dotGit).isFile())
}

/** The repository whose working tree starts exactly at this canonical folder. */
export const repositoryAt = Effect.fnUntraced(function* (top: string) {
  const git = yield* gitIn(top)
  const [paths, keys] = yield* Effect.all(
    [
      git.run(["rev-parse", "--show-object-format", "--git-dir", "--git-common-dir", "--show-toplevel"]),
      git.ask(["config", "-z", "--name-only", "--get-regexp", `${programKeys}|^${probeKey}$`]),
    ],
    { concurrency: 2 },
  )
  const names = records(readable(keys ?? ""))
  if (!names.includes(probeKey)) return yield* new GitFailed({ message: "acpmux needs git 2.31 or later" })
  const [objectFormat = "", gitDirectory = "", commonDirectory = "", found] = readable(paths).split("\n")
  if (found !== top) return yield* new GitFailed({ message: `the git config of ${top} sets its tree to ${found}` })
  // The environment holds text, so a driver whose name is not UTF-8 could not be switched off.
  if (asBytes(readable(keys ?? "")) !== (keys ?? "")) {
    return yield* new GitFailed({
      message: `the git config of ${top} names a filter or hook in bytes that are not UTF-8`,
    })
  }
  const repository: Repository = {
    ...(yield* gitIn(top, switchOff(names.filter((name) => name !== probeKey)))),
    top,
    objectFormat,
    gitDirectory: resolve(top, gitDirectory),
    commonDirectory: resolve(top, commonDirectory),
  }
  return repository
})

/** The top of the working tree around a folder. A repository of the whole home holds dotfiles, not a chat's work. */
export const topAround = (folder: string): Effect.Effect<string | undefined, never, Home> =>
  Effect.map(Home, ({ userHome }) => {
    const top = existsSync(folder) ? upFrom(realpathSync(folder)).find(isTop) : undefined
    const home = existsSync(userHome) ? realpathSync(userHome) : userHome
    return top === undefined || contains(top, home) ? undefined : top
  })

/** Undefined for a folder outside git. */
export const repositoryAround = (folder: string) =>
  Effect.flatMap(topAround(folder), (top) => (top === undefined ? Effect.succeed(undefined) : repositoryAt(top)))

export const pathIn = ({ top }: Repository, gitPath: string): Buffer =>
  Buffer.from(`${asBytes(top)}/${gitPath}`, "latin1")

type Entry = { readonly path: string; readonly type: "file" | "directory" | "symlink" }

/** Finds what the working tree has at a path, or else the file or link that stands where one of its folders would. */
export function entryFinder(repository: Repository): (gitPath: string) => Entry | undefined {
  const seen = new Map<string, Entry | undefined>()
  function find(path: string): Entry | undefined {
    if (seen.has(path)) return seen.get(path)
    const above = path.includes("/") ? find(dirname(path)) : ({ path: "", type: "directory" } as const)
    if (above?.type !== "directory") return above
    const info = lstatSync(pathIn(repository, path), { throwIfNoEntry: false })
    const type = info?.isDirectory() ? "directory" : info?.isFile() ? "file" : "symlink"
    seen.set(path, info && { path, type })
    return seen.get(path)
  }
  return find
}

/** Whether a file or a link stands at exactly this path. */
export const isFileAt = (find: ReturnType<typeof entryFinder>, gitPath: string): boolean =>
  find(gitPath)?.path === gitPath && find(gitPath)?.type !== "directory"
