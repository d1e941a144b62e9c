import { dirname, sep } from "node:path"
import * as Effect from "effect/Effect"
import { FileSystem } from "../../services/FileSystem.ts"

/** Whether `path` is `folder` or lies below it. Both are absolute and normal. */
export const contains = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep)

/** The path, then each folder above it. */
export const upFrom = (path: string): ReadonlyArray<string> =>
  dirname(path) === path ? [path] : [path, ...upFrom(dirname(path))]

/** Undefined for a path that leads nowhere this user can go. */
export const realPathOf = (path: string): Effect.Effect<string | undefined, never, FileSystem> =>
  Effect.orElseSucceed(
    Effect.flatMap(FileSystem, (fs) => fs.realPath(path)),
    () => undefined,
  )
