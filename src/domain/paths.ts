import { dirname, sep } from "node:path"

/** Whether `path` is `folder` or lies below it. Both are absolute and normal. */
export const contains = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep)

/** The path, then each folder above it. */
export const upFrom = (path: string): ReadonlyArray<string> =>
  dirname(path) === path ? [path] : [path, ...upFrom(dirname(path))]

/** For a path that no shell has seen, or that one saw in quotes. */
export const expandHome = (path: string, userHome: string): string => path.replace(/^~(?=\/|$)/, () => userHome)
