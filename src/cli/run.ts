import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import type { Policy } from "../domain/policy.ts"
import { textBlock } from "../domain/content.ts"
import { askTrust } from "./chat/askTrust.ts"
import { attachView } from "./chat/attachView.ts"
import { connectChat } from "./chat/connect.ts"
import { streamTurn, type TurnOptions } from "./chat/streamTurn.ts"
import { example } from "./support/example.ts"
import { readPrompt, wholeNumber } from "./support/input.ts"
import { policyOption } from "./support/options.ts"
import { isInteractive, print, printJson, tell } from "./support/output.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

interface Options extends TurnOptions {
  readonly agent?: string
  readonly name?: string
  readonly cwd?: string
  readonly policy?: string
  readonly preset?: string
  readonly model?: string
  readonly effort?: string
}

const run = Effect.fnUntraced(function* (argument: string | undefined, options: Options) {
  const prompt = argument === undefined ? undefined : [textBlock(yield* readPrompt(argument))]
  const { agent: harness, name, preset, model, effort } = options
  const cwd = resolve(options.cwd ?? ".")
  const client = yield* connectChat
  yield* askTrust(client, cwd)
  const policy = options.policy as Policy | undefined
  const { sessionId, _meta } = yield* client.call("session/new", { cwd, harness, name, policy, preset, model, effort })

  if (prompt === undefined) {
    if (options.json) return yield* printJson(_meta.acpmux)
    return yield* isInteractive() && process.stdout.isTTY ? attachView(client, sessionId) : print(_meta.acpmux.name)
  }
  const { session } = yield* client.attach(sessionId, 0)
  if (!options.json) yield* tell(`Chat ${session.name}, on ${session.harness}`, "dim")
  yield* streamTurn(client, session, prompt, options)
})

export const define: Define = (command) =>
  command
    .argument("[prompt]", "- reads stdin; with none, a terminal attaches")
    .option("-a, --agent <harness>", "such as claude or codex")
    .option("--name <name>", "the chat's name (default: the folder's)")
    .option("--cwd <dir>", "the folder to work in (default: this one)")
    .addOption(policyOption())
    .option("--model <model>", "the agent's model")
    .option("--effort <level>", "the agent's reasoning effort")
    .option("--preset <name>", "a preset of config.json")
    .option("--no-wait", "return once the prompt is recorded")
    .option("--timeout <seconds>", "stop waiting, and exit 3; the turn goes on", wholeNumber)
    .option("--json", "print the result as JSON")
    .addHelpText("after", example('acpmux run -a claude --name fix "fix the failing test"'))
    .action((prompt, options) => runVerb(run(prompt, options)))
