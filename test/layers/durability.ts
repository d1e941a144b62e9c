// What a power cut would leave of an in-memory file system. It promises no more than POSIX does: a file's bytes are
// safe after a sync of that file, a name after a sync of its folder, and all else may be lost, in any order.
import { basename, dirname, join } from "node:path"

/** Unsynced bytes reach the disk in blocks. Small ones let short test files tear as long ones do. */
const blockBytes = 128

const newFile = (synced = Buffer.alloc(0)) => ({ synced, changes: [] })
const newFolder = () => ({ entries: new Map() })

function changed(content, { position, bytes, size = Math.max(content.length, position + bytes.length) }) {
  const next = Buffer.alloc(size)
  content.copy(next)
  bytes?.copy(next, position)
  return next
}

/** Some of a write's start, in which a block may be missing. */
function torn({ position, bytes, size }, random) {
  if (bytes === undefined) return random.below(2) ? [{ size }] : []
  const kept = bytes.subarray(0, random.below(2) ? bytes.length : random.below(bytes.length + 1))
  const hole = random.below(4 * kept.length)
  const pieces = [
    { position, bytes: kept.subarray(0, hole) },
    { position: position + hole + blockBytes, bytes: kept.subarray(hole + blockBytes) },
  ]
  return pieces.filter((piece) => piece.bytes.length > 0)
}

export function trackDurability({ fs, vol }) {
  let root
  let nodes
  /** Each is all or nothing: a rename sets one name and clears another. */
  let unsyncedNames

  const nodeAt = (path) => nodes.get(fs.lstatSync(path).ino)
  const name = (path, node) => ({ folder: nodeAt(dirname(path)), name: basename(path), node })
  const apply = (names) => {
    for (const { folder, name, node } of names) {
      if (node === undefined) folder.entries.delete(name)
      else folder.entries.set(name, node)
    }
  }

  function adopt(path) {
    const stats = fs.lstatSync(path)
    if (nodes.has(stats.ino)) return nodes.get(stats.ino)
    const node = stats.isDirectory() ? newFolder() : newFile(Buffer.from(fs.readFileSync(path)))
    nodes.set(stats.ino, node)
    if (stats.isDirectory()) for (const each of fs.readdirSync(path)) node.entries.set(each, adopt(join(path, each)))
    return node
  }

  function syncAll() {
    nodes = new Map()
    unsyncedNames = []
    root = adopt("/")
  }

  function powerCut(random) {
    for (const names of unsyncedNames) if (random?.below(2)) apply(names)
    const written = new Map()
    const write = (node, path) => {
      if (node.entries !== undefined) {
        if (written.has(node)) return
        fs.mkdirSync(path, { recursive: true })
        for (const [each, inner] of node.entries) write(inner, join(path, each))
      } else if (written.has(node)) return fs.linkSync(written.get(node), path)
      else {
        const kept = random === undefined ? [] : node.changes.flatMap((change) => torn(change, random))
        fs.writeFileSync(path, kept.reduce(changed, node.synced))
      }
      written.set(node, path)
    }
    vol.reset()
    write(root, "/")
    syncAll()
  }

  syncAll()
  return {
    nodeOf: (fd) => nodes.get(fs.fstatSync(fd).ino),
    /** Takes all that is there now for durable, also what a test wrote directly. */
    syncAll,
    /** Loses all that was not synced or, with `random`, some of it. */
    powerCut,
    created(path) {
      const stats = fs.lstatSync(path)
      nodes.set(stats.ino, stats.isDirectory() ? newFolder() : newFile())
      this.named(path)
    },
    named: (path, ...cleared) => unsyncedNames.push([...cleared.map((old) => name(old)), name(path, nodeAt(path))]),
    removed: (path) => unsyncedNames.push([name(path)]),
    wrote: (node, position, bytes) => node.changes.push({ position, bytes: Buffer.from(bytes) }),
    truncated: (node, size) => node.changes.push({ size }),
    synced(node) {
      if (node.entries === undefined) node.synced = node.changes.splice(0).reduce(changed, node.synced)
      const isInNode = (names) => names.some(({ folder }) => folder === node)
      unsyncedNames.filter(isInNode).forEach(apply)
      unsyncedNames = unsyncedNames.filter((names) => !isInNode(names))
    },
    /** As on Linux: the bytes can still be read, but no later sync writes them. */
    syncFailed(node) {
      if (node.entries === undefined) node.changes = node.changes.filter(({ bytes }) => bytes === undefined)
    },
  }
}
