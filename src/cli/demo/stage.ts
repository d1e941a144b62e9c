// Where the demo plays: scratch machines on which the real acpmux runs, and a transcript of what it printed.
import { mkdtemp, realpath } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Config, ProfileConfig } from "../../domain/config.ts"
import { shellQuote } from "../../domain/text.ts"
import type { ProcessEnv } from "../../harness/Harness.ts"
import { homeFrom } from "../../layers/Home.ts"
import { type FileError, FileSystem } from "../../services/FileSystem.ts"
import type { Home } from "../../services/Home.ts"
import { Processes, type SpawnFailed } from "../../services/Processes.ts"
import { paint, printRaw, sanitize } from "../support/output.ts"
import { CliError } from "../support/runVerb.ts"
import { wrapAt } from "../support/wrap.ts"

type Scene<A = void> = Effect.Effect<A, CliError | FileError | SpawnFailed, FileSystem | Processes | Scope.Scope>

export interface Story {
  readonly title: string
  readonly play: (stage: Stage) => Scene
}

interface RunOptions {
  /** The command must fail. Otherwise it must succeed. */
  readonly isRefused?: boolean
  /** Set-up that the transcript leaves out. */
  readonly isHidden?: boolean
}

export interface Machine {
  readonly home: Home["Type"]
  /** An empty folder, in which its commands run. */
  readonly project: string
  /** An empty folder, first on its PATH. */
  readonly programs: string
  /** Each gives what the command printed. */
  readonly acpmux: (args: ReadonlyArray<string>, options?: RunOptions) => Scene<string>
  readonly git: (...args: ReadonlyArray<string>) => Scene<string>
}

interface Stage {
  /** A user with the scripted agents `alpha` and `beta`. Its daemon stops when the story ends. */
  readonly machine: (name: string, config?: Config) => Scene<Machine>
  readonly narrate: (text: string) => Effect.Effect<void>
  /** Output that no command printed, such as a tool's answer. */
  readonly show: (text: string) => Effect.Effect<void>
}

/** The demo claims only what it has seen. */
export const ensure = (isTrue: boolean, claim: string): Effect.Effect<void, CliError> =>
  isTrue ? Effect.void : Effect.fail(new CliError({ message: `the demo expected that ${claim}` }))

export const scripted = (family: string, ...flags: ReadonlyArray<string>): ProfileConfig => ({
  argv: [...homeFrom(process.env).selfArgv, "scripted-agent", ...flags],
  family,
})

const write = (text: string): Effect.Effect<void> => printRaw(`${text}\n`)

/** The commands print to a pipe, so their lines are fitted here. A row goes on under its value. */
function indented(line: string): string {
  const [lead = ""] = /^ *(\S+ {2,})?/.exec(line) ?? []
  return `  ${lead}${wrapAt(2 + lead.length, line.slice(lead.length))}`
}

const gitIdentity = ["-c", "user.name=demo", "-c", "user.email=demo@example.com"]

export const makeStage: Scene<Stage> = Effect.gen(function* () {
  const fs = yield* FileSystem
  const processes = yield* Processes
  const root = yield* Effect.acquireRelease(
    Effect.promise(async () => realpath(await mkdtemp(join(tmpdir(), "acpmux-demo-")))),
    (folder) => Effect.ignoreLogged(fs.remove(folder)),
  )
  const shorten = (text: string): string => sanitize(text.replaceAll(root, "/demo"))
  const show: Stage["show"] = (text) =>
    text.trim() === "" ? Effect.void : write(shorten(text.trimEnd()).replace(/^.+/gm, indented))

  const machine: Stage["machine"] = Effect.fnUntraced(function* (name, config = {}) {
    const userHome = join(root, name)
    const programs = join(userHome, "bin")
    const env: ProcessEnv = {
      HOME: userHome,
      PATH: `${programs}:${process.env.PATH}`,
      XDG_CACHE_HOME: join(root, "cache"),
    }
    const home = homeFrom(env)
    const project = join(userHome, "app")
    const harnesses = { alpha: scripted("alpha"), beta: scripted("beta"), ...config.harnesses }
    yield* Effect.forEach([project, programs, home.directory], fs.makeDirectory)
    yield* fs.writeAtomic(join(home.directory, "config.json"), JSON.stringify({ ...config, harnesses }))

    const run = Effect.fnUntraced(function* (
      program: readonly [string, ...Array<string>],
      typed: readonly [string, ...Array<string>],
      { isRefused = false, isHidden = false }: RunOptions = {},
    ) {
      const line = typed.map(shellQuote).join(" ")
      if (!isHidden) yield* write(`${paint("dim", `${name}$`)} ${paint("bold", shorten(line))}`)
      // One pipe keeps results and progress in the order in which a terminal would show them.
      const argv = ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh", ...program, ...typed.slice(1)] as const
      const { code, stdout } = yield* processes.run({ argv, env, cwd: project })
      const printed = stdout.toString()
      const isExpected = (code !== 0) === isRefused
      if (!isHidden || !isExpected) yield* show(printed)
      yield* ensure(isExpected, `this would ${isRefused ? "be refused" : "work"}: ${line}`)
      return printed
    })
    const acpmux: Machine["acpmux"] = (args, options) => run(home.selfArgv, ["acpmux", ...args], options)
    const git: Machine["git"] = (...args) => run(["git", ...gitIdentity], ["git", ...args], { isHidden: true })
    yield* Effect.addFinalizer(() => Effect.ignoreLogged(acpmux(["daemon", "stop"], { isHidden: true })))
    return { home, project, programs, acpmux, git }
  })

  return { machine, show, narrate: (text) => write(`\n${paint("cyan", `# ${wrapAt(2, text)}`)}`) }
})
