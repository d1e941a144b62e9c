// An in-memory disk that fails at a chosen operation.
import { constants } from "node:fs"
import { memfs } from "memfs"
import { trackDurability } from "./durability.ts"

const takesSpace = new Set(["create", "write", "mkdir", "link", "rename"])
const changes = new Set([...takesSpace, "truncate", "sync", "remove"])

/** `counts` picks the operations at which a fault can begin, and `goesOn` those that fail after it. */
const kinds = {
  crash: { code: "EIO", counts: (operation) => changes.has(operation) },
  ENOSPC: {
    code: "ENOSPC",
    counts: (operation) => takesSpace.has(operation),
    goesOn: (operation) => takesSpace.has(operation),
  },
  // Each change, and the first read of each kind on each path.
  EIO: { code: "EIO", counts: (operation, isRepeat) => changes.has(operation) || !isRepeat },
  "EIO twice": {
    code: "EIO",
    counts: (operation) => changes.has(operation),
    goesOn: (operation, fault) => changes.has(operation) && fault.repeats++ === 0,
  },
  "EIO in a change": { code: "EIO", counts: (operation) => changes.has(operation) },
}

const failure = (code, operation, path) => Object.assign(new Error(`${code}: ${operation} '${path}'`), { code })

/** `skipsSync(path)` makes the disk behave as if the product left that sync out. */
export function faultyDisk({ skipsSync = () => false } = {}) {
  const memory = memfs()
  const { fs } = memory
  const durability = trackDurability(memory)
  let fault

  const disk = {
    fs,
    syncAll: durability.syncAll,
    powerCut: durability.powerCut,
    /** Rises with every operation. */
    activity: 0,
    /** The fault strikes the operation number `at`. What it returns lists the operations that were counted. */
    arm(kind, at = Infinity, onStrike = () => {}) {
      fault = { ...kinds[kind], kind, at, onStrike, seen: [], repeats: 0, struck: undefined }
      return fault
    },
    /** Ends a fault that has struck. One that has not stays armed. */
    relent() {
      if (fault?.struck !== undefined) fault = undefined
    },
    mend() {
      fault = undefined
    },
    mount,
  }

  function strikes(operation, path) {
    if (fault === undefined) return false
    if (fault.struck !== undefined) return fault.goesOn?.(operation, fault) === true
    if (!fault.counts(operation, fault.seen.includes(`${operation} ${path}`))) return false
    if (fault.seen.push(`${operation} ${path}`) <= fault.at) return false
    fault.struck = `${operation} ${path}`
    fault.onStrike()
    return true
  }

  /** The `fs/promises` of one process. After `unmount` that process can do nothing more. */
  function mount() {
    let isMounted = true

    /** `halfway` is what an operation has done when it fails. */
    async function perform(operation, path, whole, halfway) {
      await undefined
      disk.activity++
      if (!isMounted) throw failure("EIO", operation, path)
      if (!strikes(operation, path)) return whole()
      halfway?.()
      throw failure(fault.code, operation, path)
    }

    function handleOf(path, fd) {
      const node = () => durability.nodeOf(fd)
      const write = (bytes, position) => {
        if (bytes.length > 0) fs.writeSync(fd, bytes, 0, bytes.length, position)
        if (bytes.length > 0) durability.wrote(node(), position, bytes)
        return { bytesWritten: bytes.length }
      }
      return {
        read: (...range) => perform("read", path, () => ({ bytesRead: fs.readSync(fd, ...range) })),
        write: (bytes, offset, length, position) =>
          perform(
            "write",
            path,
            () => write(bytes.subarray(offset, offset + length), position),
            () => write(bytes.subarray(offset, offset + (length >> 1)), position),
          ),
        truncate: (size) =>
          perform("truncate", path, () => {
            fs.ftruncateSync(fd, size)
            durability.truncated(node(), size)
          }),
        sync: () =>
          perform(
            "sync",
            path,
            () => skipsSync(path) || durability.synced(node()),
            () => fault.kind.startsWith("EIO") && durability.syncFailed(node()),
          ),
        close: async () => isMounted && fs.closeSync(fd),
      }
    }

    const reading = (method) => (path) => perform(method, path, () => fs[`${method}Sync`](path))
    const promises = {
      ...Object.fromEntries(["readFile", "stat", "lstat", "realpath", "readdir"].map((each) => [each, reading(each)])),
      open: (path, flags, mode) =>
        perform(flags & constants.O_CREAT && !fs.existsSync(path) ? "create" : "open", path, () => {
          const isNew = !fs.existsSync(path)
          const fd = fs.openSync(path, flags, mode)
          if (isNew) durability.created(path)
          return handleOf(path, fd)
        }),
      mkdir: (path, options) =>
        perform("mkdir", path, () => {
          if (fs.existsSync(path)) return
          fs.mkdirSync(path, options)
          durability.created(path)
        }),
      rename: (from, to) =>
        perform("rename", to, () => {
          // POSIX leaves both names if they are one file, and never replaces a folder that holds anything.
          const there = fs.lstatSync(to, { throwIfNoEntry: false })
          if (there?.ino === fs.lstatSync(from).ino) return
          if (there?.isDirectory() && fs.readdirSync(to).length > 0) throw failure("ENOTEMPTY", "rename", to)
          if (there !== undefined) fs.rmSync(to, { recursive: true })
          fs.renameSync(from, to)
          durability.named(to, from)
        }),
      link: (from, to) =>
        perform("link", to, () => {
          fs.linkSync(from, to)
          durability.named(to)
        }),
      // One name at a time, so that a fault can leave a folder half removed.
      async rm(path) {
        const isFolder = fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory()
        if (isFolder === undefined) return
        if (isFolder) for (const name of fs.readdirSync(path)) await promises.rm(`${path}/${name}`)
        await perform("remove", path, () => {
          if (!fs.existsSync(path)) return
          fs.rmSync(path, { recursive: true })
          durability.removed(path)
        })
      },
    }
    return { promises, unmount: () => (isMounted = false) }
  }

  return disk
}
