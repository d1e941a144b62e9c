import * as Effect from "effect/Effect"
import type { Summary } from "../domain/summary.ts"
import { shortId } from "./chat/requests.ts"
import { daemonClient } from "./support/daemon.ts"
import { readPrompt, wholeNumber } from "./support/input.ts"
import { printJson, printTable, tell } from "./support/output.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { CliError, runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

interface Options {
  readonly resume?: true
  readonly remove?: true
  readonly edit?: string
  readonly move?: number
  readonly next?: true
  readonly interrupt?: true
  readonly json?: true
}

function promptIdOf({ queue, name }: Summary, id: string): Effect.Effect<string, CliError> {
  const [only, ...others] = queue.filter(({ promptId }) => promptId === id || shortId(promptId) === id)
  return only !== undefined && others.length === 0
    ? Effect.succeed(only.promptId)
    : Effect.fail(new CliError({ message: `no one prompt with the id ${id} is waiting. See: acpmux queue ${name}` }))
}

const queue = Effect.fnUntraced(function* (key: string, id: string | undefined, { json, ...options }: Options) {
  const [action, ...more] = Object.keys(options)
  if (more.length > 0) return yield* usageError("do one thing at a time")
  if (action !== undefined && action !== "resume" && id === undefined)
    return yield* usageError(`--${action} needs a prompt's id`)
  const { call } = yield* daemonClient()
  let chat = yield* call("_acpmux/info", { sessionId: key })

  if (action !== undefined) {
    const target = { sessionId: chat.sessionId, promptId: id === undefined ? undefined : yield* promptIdOf(chat, id) }
    const { edit, move, next, interrupt } = options
    const text = edit === undefined ? undefined : yield* readPrompt(edit)
    const index = move === undefined ? undefined : Math.max(0, move - 1)
    const op =
      text !== undefined
        ? "update"
        : index !== undefined
          ? "move"
          : next
            ? "send_now"
            : interrupt
              ? "interrupt"
              : "resume"
    const wasWaiting = options.remove
      ? (yield* call("_acpmux/queue_remove", { ...target, promptId: target.promptId ?? "" })).removed
      : (yield* call("_acpmux/queue_edit", { ...target, op, text, index })).ok
    if (!wasWaiting) return yield* new CliError({ message: "that prompt no longer waits" })
    chat = yield* call("_acpmux/info", { sessionId: chat.sessionId })
  }

  if (json) return yield* printJson({ sessionId: chat.sessionId, queue: chat.queue })
  if (chat.queue.length === 0) return yield* tell(`No prompt is waiting in ${chat.name}.`)
  const rows = chat.queue.map(({ promptId, held, prompt }) => [shortId(promptId), held ? "held" : "waiting", prompt])
  yield* printTable([["ID", "STATE", "PROMPT"], ...rows], true)
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .argument("[id]", "a waiting prompt")
    .option("--resume", "release it from a hold, or all if no id is given")
    .option("--remove", "withdraw it")
    .option("--edit <prompt>", "replace its text; - reads stdin")
    .option("--move <place>", "move it; 1 is the front", wholeNumber)
    .option("--next", "send it after the running turn")
    .option("--interrupt", "stop the running turn and send it")
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux queue fix", "acpmux queue fix --resume"))
    .action((session, id, options) => runVerb(queue(session, id, options)))
