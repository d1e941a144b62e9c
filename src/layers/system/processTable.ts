// What the kernel says of other processes, and the mark that tells an agent's from the person's.
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { isLinux, libcFunction } from "./libc.ts"

interface ProcessEntry {
  readonly parent: number
  readonly group: number
  /** With the pid, it names one process for good. */
  readonly startedAt: string
}

/** Undefined once the process has ended. */
export function processEntry(pid: number): ProcessEntry | undefined {
  try {
    if (!isLinux) {
      const [parent, group, ...started] = execFileSync("/bin/ps", ["-o", "ppid=,pgid=,lstart=", "-p", `${pid}`], {
        encoding: "utf8",
      })
        .trim()
        .split(/\s+/)
      return { parent: Number(parent), group: Number(group), startedAt: started.join(" ") }
    }
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1")
    // The program's name comes first, and may hold spaces and brackets.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
    return fields[0] === "Z"
      ? undefined
      : { parent: Number(fields[1]), group: Number(fields[2]), startedAt: fields[19] ?? "" }
  } catch {
    return undefined
  }
}

export function descendsFrom(pid: number, ancestor: number): boolean {
  for (let next = processEntry(pid)?.parent; next !== undefined && next > 0; next = processEntry(next)?.parent) {
    if (next === ancestor) return true
  }
  return false
}

const RLIMIT_LOCKS = 10
const agentLockLimit = 2_000_000_000
const setrlimit = libcFunction<[number, BigUint64Array]>("int setrlimit(int, void*)")

function hasMark(pid: number): boolean {
  const hardLimit = /^Max file locks\s+\S+\s+(\S+)/m.exec(readFileSync(`/proc/${pid}/limits`, "latin1"))?.[1]
  return hardLimit !== "unlimited" && !(Number(hardLimit) > agentLockLimit)
}

/**
 * Marks this process and all that it will start, by lowering a hard limit that Linux no longer enforces.
 * The mark outlasts a detach and a cleared environment, and only root can take it off.
 */
export function markDescendants(): void {
  if (!isLinux || hasMark(process.pid)) return
  const limit = BigInt(agentLockLimit)
  if (setrlimit(RLIMIT_LOCKS, BigUint64Array.of(limit, limit)) !== 0) throw new Error("cannot mark agent processes")
}

/** A process that cannot be read counts as an agent's. */
export function isAgentProcess(pid: number): boolean {
  try {
    return (isLinux && hasMark(pid)) || descendsFrom(pid, process.pid)
  } catch {
    return true
  }
}

/** Only Linux can tell. */
const membersOf = (group: number): Array<number> =>
  (isLinux ? readdirSync("/proc") : []).map(Number).filter((pid) => pid > 0 && processEntry(pid)?.group === group)

/** The processes of a group that some daemon started. */
export const agentsInGroup = (group: number): Array<number> => membersOf(group).filter(isAgentProcess)

/** Also counts members that have ended and were not reaped. */
export function hasMembers(group: number): boolean {
  try {
    return process.kill(-group, 0)
  } catch {
    return false
  }
}

export const isGroupRunning = (group: number): boolean => hasMembers(group) && (!isLinux || membersOf(group).length > 0)
