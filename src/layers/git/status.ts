import * as Effect from "effect/Effect"
import type { GitFailed } from "../../services/Git.ts"
import { readable, records } from "./command.ts"
import type { Repository } from "./repository.ts"

interface Change {
  /** The two letters of `git status --short`. */
  readonly code: string
  /** In bytes, as git gave it. */
  readonly path: string
  /** A submodule, or another repository inside this one. */
  readonly isRepository: boolean
  readonly isConflict: boolean
  readonly isOnDisk: boolean
  /** Git's whole line, which names what HEAD and the index hold at the path. */
  readonly record: string
}

export interface Status {
  readonly branch: string | null
  readonly head: string | null
  readonly changes: ReadonlyArray<Change>
}

function changeOf(record: string): Change {
  const [kind, letters = "", submodule = "", ...fields] = record.split(" ")
  if (kind === "?") {
    const path = record.slice(2)
    return { code: "??", path, isRepository: path.endsWith("/"), isConflict: false, isOnDisk: true, record }
  }
  const isConflict = kind === "u"
  const treeMode = fields[isConflict ? 3 : 2]
  return {
    code: letters.replaceAll(".", " "),
    path: fields.slice(isConflict ? 7 : 5).join(" "),
    isRepository: submodule.startsWith("S"),
    isConflict,
    isOnDisk: treeMode !== "000000",
    record,
  }
}

/** With `normal`, an untracked folder is one change. */
export const readStatus = (
  repository: Repository,
  untracked: "all" | "normal" = "all",
): Effect.Effect<Status, GitFailed> =>
  repository
    .run([
      "status",
      "--porcelain=v2",
      "-z",
      "--branch",
      "--no-ahead-behind",
      "--no-renames",
      `--untracked-files=${untracked}`,
      // Looking inside a submodule would run git there, under a config that we have not read.
      "--ignore-submodules=dirty",
    ])
    .pipe(
      Effect.map((output) => {
        const all = records(output)
        const header = (name: string, none: string): string | null => {
          const value = all.find((record) => record.startsWith(`# ${name} `))?.slice(name.length + 3)
          return value === undefined || value === none ? null : readable(value)
        }
        return {
          branch: header("branch.head", "(detached)"),
          head: header("branch.oid", "(initial)"),
          changes: all.filter((record) => !record.startsWith("#")).map(changeOf),
        }
      }),
    )

export const shortLine = ({ code, path }: Change): string => `${code} ${readable(path)}`

/** Whether a snapshot holds the change. Of a submodule it holds only the commit that is staged. */
export const isCarried = ({ code, isRepository }: Change): boolean => !isRepository || /^[^ ?]/.test(code)

export const plannedPaths = ({ changes }: Status): Array<string> =>
  changes.filter(({ code }) => code === " A").map(({ path }) => path)
