// Runs git so that nothing in a repository's config, hooks or attributes can start a program.
import * as Effect from "effect/Effect"
import type { ProcessEnv } from "../../harness/Harness.ts"
import { GitFailed } from "../../services/Git.ts"
import { Home } from "../../services/Home.ts"
import { type Command, Processes } from "../../services/Processes.ts"

/**
 * Git's input and output, one character for each byte. File names need not be UTF-8, and this keeps them whole.
 * `readable` turns such text into what a person or `argv` expects, and `asBytes` turns it back.
 */
export const readable = (bytes: string): string => Buffer.from(bytes, "latin1").toString()
export const asBytes = (text: string): string => Buffer.from(text).toString("latin1")

export const records = (output: string, separator = "\0"): Array<string> =>
  output.split(separator).filter((record) => record !== "")

export const terminated = (items: Iterable<string>, terminator = "\0"): string =>
  Array.from(items, (item) => item + terminator).join("")

type Settings = ReadonlyArray<readonly [key: string, value: string]>

/** Git before 2.31 takes no settings from the environment. It gives itself away by not listing this one. */
export const probeKey = "acpmux.probe"

const fixedSettings: Settings = [
  [probeKey, "true"],
  ["core.hooksPath", "/dev/null"],
  ["core.fsmonitor", "false"],
  ["core.alternateRefsCommand", "true"],
  ["core.fsync", "objects,reference"],
  ["core.fsyncMethod", "batch"],
  ["core.safecrlf", "false"],
  ["core.splitIndex", "false"],
  ["core.protectHFS", "true"],
  ["core.protectNTFS", "true"],
  ["submodule.recurse", "false"],
  ["i18n.commitEncoding", "UTF-8"],
]

/** Filter drivers and configured hooks have names of their own, so each is switched off by name. */
export const programKeys = "^(filter|hook)\\..+\\."

export const switchOff = (keys: ReadonlyArray<string>): Settings =>
  [...new Set(keys.map((key) => key.slice(0, key.lastIndexOf("."))))].flatMap((section): Settings => {
    if (section.startsWith("hook.")) return [[`${section}.enabled`, "false"]]
    return [
      [`${section}.required`, "false"],
      ...["clean", "smudge", "process"].map((name) => [`${section}.${name}`, ""] as const),
    ]
  })

/** The caller may itself run under git, as in a hook, where these would point at another repository. */
const inherited = (env: ProcessEnv): ProcessEnv =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !/^GIT_(?!CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)$)/.test(name)))

function environment(env: ProcessEnv, settings: Settings): ProcessEnv {
  const all = [...fixedSettings, ...settings]
  return {
    ...inherited(env),
    ...Object.fromEntries(
      all.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
    GIT_CONFIG_COUNT: String(all.length),
    // A partial clone fetches missing objects through whatever transport its config names.
    GIT_ALLOW_PROTOCOL: "",
    GIT_NO_LAZY_FETCH: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
    GIT_OPTIONAL_LOCKS: "0",
    GIT_LITERAL_PATHSPECS: "1",
    LC_ALL: "C",
  }
}

export interface RunOptions {
  readonly input?: string
  readonly env?: ProcessEnv
}

export interface GitCommand {
  /** The output, without its last line end. Any exit code but 0 fails. */
  readonly run: (args: ReadonlyArray<string>, options?: RunOptions) => Effect.Effect<string, GitFailed>
  /** For commands that answer "no" with exit code 1, which gives undefined. */
  readonly ask: (args: ReadonlyArray<string>, options?: RunOptions) => Effect.Effect<string | undefined, GitFailed>
  /** For a caller that streams. */
  readonly command: (args: ReadonlyArray<string>, env?: ProcessEnv) => Command
}

export const gitFailed = (args: ReadonlyArray<string>, cwd: string, cause: string): GitFailed =>
  new GitFailed({ message: `git ${args[0]} failed in ${cwd}: ${cause.trim().slice(0, 2000)}` })

export const gitIn = Effect.fnUntraced(function* (cwd: string, settings: Settings = []) {
  const processes = yield* Processes
  const home = yield* Home
  const program = yield* processes.which("git", home.env)
  if (program === undefined) return yield* new GitFailed({ message: "git is not installed, or not on PATH" })
  const base = environment(home.env, settings)

  const command: GitCommand["command"] = (args, env) => ({ argv: [program, ...args], cwd, env: { ...base, ...env } })

  const execute = (args: ReadonlyArray<string>, { input = "", env }: RunOptions, highestCode: number) =>
    processes.run(command(args, env), Buffer.from(input, "latin1")).pipe(
      Effect.mapError(({ message }) => gitFailed(args, cwd, message)),
      Effect.filterOrFail(
        ({ code }) => code !== null && code <= highestCode,
        ({ code, signal, stderr }) => gitFailed(args, cwd, stderr || `it ended with ${code ?? signal}`),
      ),
      Effect.map(({ code, stdout }) => ({ code, output: stdout.toString("latin1").replace(/\n$/, "") })),
    )

  const git: GitCommand = {
    command,
    run: (args, options = {}) => Effect.map(execute(args, options, 0), ({ output }) => output),
    ask: (args, options = {}) =>
      Effect.map(execute(args, options, 1), ({ code, output }) => (code === 0 ? output : undefined)),
  }
  return git
})
