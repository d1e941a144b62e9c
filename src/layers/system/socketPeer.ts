import { closeSync, readFileSync } from "node:fs"
import type { Socket } from "node:net"
import { dig } from "../../domain/json.ts"
import { isLinux, libcFunction } from "./libc.ts"
import { processEntry } from "./processTable.ts"

interface PeerProcess {
  readonly pid: number
  readonly uid: number
}

const getsockopt = libcFunction<[number, number, number, Int32Array, Uint32Array]>(
  "int getsockopt(int, int, int, _Out_ void*, _Inout_ void*)",
)

function option(fd: number, level: number, name: number, words: number): Int32Array | undefined {
  const value = new Int32Array(words)
  return getsockopt(fd, level, name, value, Uint32Array.of(value.byteLength)) === 0 ? value : undefined
}

const SO_PEERCRED = [1, 17, 3] as const
const SO_PEERPIDFD = [1, 77, 1] as const
const LOCAL_PEERCRED = [0, 1, 19] as const
const LOCAL_PEERPID = [0, 2, 1] as const

function credentials(fd: number): PeerProcess | undefined {
  const [pid, uid] = isLinux
    ? (option(fd, ...SO_PEERCRED) ?? [])
    : [option(fd, ...LOCAL_PEERPID)?.[0], option(fd, ...LOCAL_PEERCRED)?.[1]]
  return pid === undefined || uid === undefined || pid <= 0 ? undefined : { pid, uid: uid >>> 0 }
}

/**
 * Runs `inspect` on the process at the other end of a Unix socket. Undefined if it cannot be identified, or has ended
 * by the time `inspect` returns: its pid may then have been another process's.
 */
export function inspectPeer<A>(socket: Socket, inspect: (peer: PeerProcess) => A): A | undefined {
  // Node has no public way to the descriptor. A test pins this one.
  const fd = dig(socket, "_handle", "fd")
  const peer = typeof fd === "number" ? credentials(fd) : undefined
  if (typeof fd !== "number" || peer === undefined) return undefined
  // Before Linux 6.5 there is no pidfd, and start times are compared instead.
  const pidfd = isLinux ? option(fd, ...SO_PEERPIDFD)?.[0] : undefined
  try {
    const startedAt = processEntry(peer.pid)?.startedAt
    const found = inspect(peer)
    const isSame =
      pidfd === undefined
        ? startedAt !== undefined && processEntry(peer.pid)?.startedAt === startedAt
        : readFileSync(`/proc/self/fdinfo/${pidfd}`, "latin1").includes(`\nPid:\t${peer.pid}\n`)
    return isSame ? found : undefined
  } catch {
    return undefined
  } finally {
    if (pidfd !== undefined) closeSync(pidfd)
  }
}
