// The sandbox program: whether it works here, and its command line.
import { sep } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { ProcessEnv } from "../../harness/Harness.ts"
import { type Command, Processes } from "../../services/Processes.ts"

export class CannotConfine extends Data.TaggedError("CannotConfine")<{
  readonly message: string
  /** The command that mends it. */
  readonly fix?: string
}> {}

/** A path inside the sandbox. Nothing exists there but what is mounted. */
export type Mount =
  | { readonly access: "read" | "write"; readonly path: string; readonly source: string }
  /** An empty folder in memory. A `closed` one holds only what is mounted below it. */
  | { readonly access: "scratch" | "closed"; readonly path: string }

export const mount = (access: "read" | "write", path: string, source = path): Mount => ({ access, path, source })

/** A loopback port inside the sandbox, and the Unix socket outside that answers it. */
export interface Relay {
  readonly host: string
  readonly port: number
  readonly socket: string
}

interface Programs {
  readonly bwrap: string
  readonly socat: string
}

// In a user namespace of its own making, the agent could move a read-only mount aside.
const isolation = "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session".split(
  " ",
)

const install = "sudo apt-get install bubblewrap socat"

/** Finds the programs and tries them. */
export const findPrograms = Effect.fnUntraced(function* (env: ProcessEnv) {
  const processes = yield* Processes
  if (process.platform !== "linux") return yield* new CannotConfine({ message: "the sandbox needs Linux" })
  const bwrap = yield* processes.which("bwrap", env)
  const socat = yield* processes.which("socat", env)
  if (bwrap === undefined || socat === undefined) {
    return yield* new CannotConfine({ message: `${bwrap ? "socat" : "bubblewrap"} is not installed`, fix: install })
  }
  const argv = [bwrap, ...isolation, "--ro-bind", "/", "/", "--proc", "/proc", socat, "-V"] as const
  const { code, stderr } = yield* Effect.catchAll(processes.run({ argv, env: {} }), ({ message }) =>
    Effect.succeed({ code: 1, stderr: message }),
  )
  if (code === 0) return { bwrap, socat } satisfies Programs
  return yield* new CannotConfine({
    message: `the sandbox needs bubblewrap 0.8 or later and user namespaces (${stderr.trim()})`,
    fix: install,
  })
})

const flagsOf = (entry: Mount): ReadonlyArray<string> =>
  "source" in entry
    ? [entry.access === "read" ? "--ro-bind" : "--bind", entry.source, entry.path]
    : ["--tmpfs", entry.path]

const depthOf = ({ path }: Mount): number => path.split(sep).length

/** As process 1 it starts the relays, then the agent. When it has ended, so has everything in the sandbox. */
const init = `socat=$0
while [ "$1" != -- ]; do "$socat" -t 60 "$1" "$2" </dev/null >/dev/null 2>&1 & shift 2; done
shift; "$@"; exit`

export function confinedArgv(
  { bwrap, socat }: Programs,
  { argv, cwd }: { readonly argv: Command["argv"]; readonly cwd: string },
  mounts: ReadonlyArray<Mount>,
  relays: ReadonlyArray<Relay>,
): Command["argv"] {
  const inner = (index: number): string => `/run/acpmux/${index}.sock`
  const listener = ({ host, port }: Relay): string =>
    host === "::1" ? `TCP6-LISTEN:${port},bind=[::1]` : `TCP4-LISTEN:${port},bind=${host}`
  const all = [...mounts, ...relays.map(({ socket }, index) => mount("read", inner(index), socket))]
  const closed = all.filter(({ access }) => access === "closed").map(({ path }) => path)
  const flags = [
    ..."--as-pid-1 --proc /proc --dev /dev".split(" "),
    // A mount covers what is below it, so the outer ones go first.
    ...all.toSorted((a, b) => depthOf(a) - depthOf(b)).flatMap(flagsOf),
    ...[...closed, "/"].flatMap((path) => ["--remount-ro", path]),
  ]
  const addresses = relays.flatMap((relay, index) => [
    `${listener(relay)},fork,backlog=128,nodelay`,
    `UNIX-CONNECT:${inner(index)}`,
  ])
  const inside = ["/bin/sh", "-c", init, socat, ...addresses, "--", ...argv]
  // SIGTERM would end bubblewrap, and the agent with it before its store is written. It stops when stdin closes.
  return ["/bin/sh", "-c", 'trap "" TERM; exec "$0" "$@"', bwrap, ...isolation, ...flags, "--chdir", cwd, ...inside]
}
