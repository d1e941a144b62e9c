// Which programs run beside the daemon, and what they have open.
import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync, readlinkSync } from "node:fs"
import { basename } from "node:path"
import * as Either from "effect/Either"
import { isLinux } from "./libc.ts"
import { descendsFrom, processEntry } from "./processTable.ts"

interface OtherProcess {
  readonly pid: number
  readonly commandLine: string
  readonly cwd: string | undefined
  readonly openFiles: ReadonlyArray<string>
  /** In milliseconds since 1970, to the second. */
  readonly startedAt: number
}

/** A process may end, or be another user's, at any step. */
const attempt = <A>(read: () => A): A | undefined => Either.getOrUndefined(Either.try(read))

const output = (program: string, ...args: Array<string>): Array<string> =>
  (spawnSync(program, args, { encoding: "utf8", env: { LC_ALL: "C" } }).stdout ?? "").split("\n")

function pidsNamed(name: RegExp): Array<number> {
  if (!isLinux) {
    return output("/bin/ps", "-xo", "pid=,comm=").flatMap((line) => {
      const [, pid, program = ""] = /^\s*(\d+) (.*)/.exec(line) ?? []
      return name.test(basename(program)) ? Number(pid) : []
    })
  }
  const isNamed = (pid: string): boolean =>
    name.test(attempt(() => readFileSync(`/proc/${pid}/comm`, "utf8").trim()) ?? "")
  return readdirSync("/proc").flatMap((pid) => (/^\d+$/.test(pid) && isNamed(pid) ? Number(pid) : []))
}

const ticksPerSecond = 100

function onLinux(pid: number): OtherProcess {
  const ticks = Number(processEntry(pid)?.startedAt)
  const secondsAgo = Number.parseFloat(readFileSync("/proc/uptime", "latin1")) - ticks / ticksPerSecond
  return {
    pid,
    commandLine: readFileSync(`/proc/${pid}/cmdline`, "utf8"),
    cwd: readlinkSync(`/proc/${pid}/cwd`),
    openFiles: readdirSync(`/proc/${pid}/fd`).flatMap(
      (fd) => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? [],
    ),
    startedAt: Date.now() - secondsAgo * 1000,
  }
}

function onMac(pid: number): OtherProcess {
  const [described = ""] = output("/bin/ps", "-o", "lstart=,args=", "-p", `${pid}`)
  const fields = output("/usr/sbin/lsof", "-Ffn", "-p", `${pid}`)
  return {
    pid,
    commandLine: described.slice(24),
    cwd: fields[fields.indexOf("fcwd") + 1]?.slice(1),
    openFiles: fields.flatMap((field) => (field.startsWith("n") ? field.slice(1) : [])),
    startedAt: Date.parse(described.slice(0, 24)),
  }
}

/** This user's processes of that name, other than those that this daemon started. */
export const otherProcesses = (name: RegExp): Array<OtherProcess> =>
  pidsNamed(name)
    .filter((pid) => !descendsFrom(pid, process.pid))
    .flatMap((pid) => attempt(() => (isLinux ? onLinux(pid) : onMac(pid))) ?? [])
