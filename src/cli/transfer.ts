import { Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Home from "../layers/Home.ts"
import * as Processes from "../layers/Processes.ts"
import { connect, isHost } from "../layers/ssh/connect.ts"
import { example } from "./support/example.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import { progressLine } from "./transfer/progress.ts"
import type { Define } from "./verbs.ts"

interface Options {
  readonly to?: string
  readonly from?: string
  readonly cwd?: string
  readonly name?: string
  readonly control?: "web" | "peer" | "none"
  readonly root?: ReadonlyArray<string> | undefined
  readonly interrupt?: true
  readonly files: boolean
  readonly dryRun?: true
  readonly cancel?: true
  readonly force?: true
  readonly sshConfig?: string
  readonly remoteAcpmux?: string
  readonly json?: true
}

const loadMover = Effect.promise(() => import("./transfer/carryOut.ts"))

const transfer = Effect.fnUntraced(function* (session: string, options: Options) {
  const { to, from, cwd, name, control, root: roots = [] } = options
  const host = to ?? from
  if (host === undefined) return yield* usageError("say where: --to HOST, --to SOCKET or --from HOST")
  const isSocket = to !== undefined && /^[./]/.test(to)
  if (!isSocket && !isHost(host)) {
    const socketHint = to === undefined ? "" : ", or a socket path that starts with / or ."
    return yield* usageError(
      `"${host}" is not a host such as vm, user@vm or ssh://user@vm:2222${socketHint}. Give a folder with --cwd.`,
    )
  }

  const onProgress = yield* progressLine
  const note = (text: string) => onProgress({ phase: "note", text })
  const login = { host, configFile: options.sshConfig, program: options.remoteAcpmux }
  const way = isSocket ? { socket: host } : { connection: yield* connect(login, note), isFetch: to === undefined }
  const { carryOut } = yield* loadMover
  const request = {
    session,
    wishes: { cwd, name, control, roots },
    interrupt: options.interrupt ?? false,
    withFiles: options.files && !isSocket,
    action: options.cancel ? "cancel" : options.dryRun ? "plan" : "move",
    onProgress,
  } as const
  return yield* carryOut(way, request, options.json ?? false)
}, Effect.scoped)

const run = Effect.fnUntraced(function* (session: string, options: Options) {
  if (!options.force) return yield* (yield* transfer(session, options)).print
  if (!options.cancel) return yield* usageError("--force goes only with --cancel")
  yield* (yield* loadMover).forceCancel(session, options.json ?? false)
})

export const define: Define = (command) =>
  command
    .argument("<session>", "an id, a name, or a unique prefix of either")
    .addOption(
      new Option("--to <host|socket>", "send it to an ssh host, or to another daemon's socket").conflicts("from"),
    )
    .option("--from <host>", "fetch it from an ssh host")
    .option("--cwd <dir>", "its folder there (default: the same path from the home)")
    .option("--name <name>", "its name there")
    .addOption(
      new Option(
        "--control <guard>",
        "web: it must ask, the default for --from; peer: it keeps its policy, the default for --to",
      ).choices(["web", "peer", "none"] as const),
    )
    .option(
      "--root <dir>",
      "a folder that it must land under; may be repeated",
      (root, roots: Array<string> | undefined) => [...(roots ?? []), root],
    )
    .option("--interrupt", "stop a running turn, and carry on after landing")
    .option("--no-files", "move the chat without its git work")
    .option("--dry-run", "show what would travel, and any refusal")
    .addOption(new Option("--cancel", "call off a move that was cut short").conflicts("dryRun"))
    .addOption(
      new Option("--force", "with --cancel: do not ask a destination that is gone for good").conflicts(["to", "from"]),
    )
    .option("--ssh-config <file>", "the ssh config to use")
    .option("--remote-acpmux <path>", "where acpmux is on the host")
    .option("--json", "print the result as JSON")
    .addHelpText(
      "after",
      example(
        "acpmux transfer fix --to vm --dry-run",
        "acpmux transfer fix --to vm --interrupt",
        "acpmux transfer fix --from vm",
      ),
    )
    .action((session, options) =>
      runVerb(Effect.provide(run(session, options), Layer.merge(Home.layer, Processes.layer))),
    )
