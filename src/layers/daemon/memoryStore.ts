// `store.mode: "memory"`: chats and handoffs are kept in this process alone. All else stays on disk.
import * as nodeFs from "node:fs/promises"
import { join, sep } from "node:path"
import { memfs } from "memfs"
import type { FsPromises } from "../FileSystem.ts"

export function withMemoryStore(home: string): FsPromises {
  const folders = ["sessions", "index", "handoffs", "transfers"].map((name) => join(home, name) + sep)
  const memory: Record<keyof FsPromises, (...args: never) => unknown> = memfs().fs.promises
  return new Proxy(nodeFs, {
    get:
      (_, method: keyof FsPromises) =>
      (path: string, ...rest: Array<unknown>): unknown => {
        const store = folders.some((folder) => (path + sep).startsWith(folder)) ? memory : nodeFs
        return Reflect.apply(store[method], store, [path, ...rest])
      },
  })
}
