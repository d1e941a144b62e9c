import * as Effect from "effect/Effect"
import { textBlock } from "../domain/content.ts"
import { connectChat, type FollowingClient } from "./chat/connect.ts"
import { streamTurn, type TurnOptions } from "./chat/streamTurn.ts"
import { example } from "./support/example.ts"
import { readPrompt, wholeNumber } from "./support/input.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const lastPrompt = Effect.fnUntraced(function* (client: FollowingClient, sessionId: string) {
  const { promptOfRecord } = yield* Effect.promise(() => import("../domain/activity.ts"))
  const query = { sessionId, beforeSeq: Number.MAX_SAFE_INTEGER, limit: 1, kinds: ["user_message"] }
  const [last] = (yield* client.call("_acpmux/events", query)).events
  return last?.dir === "mux" ? promptOfRecord(last.msg) : yield* usageError("this chat has no prompt to send again")
})

const send = Effect.fnUntraced(function* (
  key: string,
  argument: string | undefined,
  options: TurnOptions & { again?: true },
) {
  if ((argument === undefined) !== (options.again === true)) return yield* usageError("give either a prompt or --again")
  const given = argument === undefined ? undefined : [textBlock(yield* readPrompt(argument))]
  const client = yield* connectChat
  const { session } = yield* Effect.catchTag(client.attach(key, 0), "SessionNotFound", () =>
    Effect.flatMap(client.call("_acpmux/adopt", { sessionId: key }), ({ sessionId }) => client.attach(sessionId, 0)),
  )
  yield* streamTurn(client, session, given ?? (yield* lastPrompt(client, session.sessionId)), options)
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .argument("[prompt]", "- reads stdin")
    .option("--again", "send the chat's last prompt once more")
    .option("--prompt-id <id>", "a prompt with this id is sent at most once")
    .option("--no-wait", "return once the prompt is recorded")
    .option("--timeout <seconds>", "stop waiting, and exit 3; the turn goes on", wholeNumber)
    .option("--json", "print the result as JSON")
    .addHelpText("after", example('acpmux send fix "now add a test"', "git diff | acpmux send fix -"))
    .action((session, prompt, options) => runVerb(send(session, prompt, options)))
