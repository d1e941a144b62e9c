import * as Effect from "effect/Effect"
import { digText } from "../domain/json.ts"
import type { Detail } from "../domain/summary.ts"
import { stateOf } from "./chat/describe.ts"
import { describeRequest, howToAnswer } from "./chat/requests.ts"
import { daemonClient } from "./support/daemon.ts"
import { age, print, printJson, printProse, printTable, tilde } from "./support/output.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { rulesText } from "./support/rules.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

function facts(chat: Detail): Array<[string, string]> {
  const { enforcement, lastTurn, name } = chat
  const tags = Object.entries(chat.tags).map(([key, value]) => `${key}=${value}`)
  const rows: Array<[string, string | null | false]> = [
    ["name", name],
    ["id", chat.sessionId],
    ["agent", chat.harness + (chat.model === null ? "" : `, model ${chat.model}`)],
    ["folder", tilde(chat.cwd)],
    ["state", `${stateOf(chat)}, changed ${age(chat.updatedAt)} ago`],
    ["policy", enforcement.policy],
    ["rules", chat.rulesJson && rulesText(chat.rulesJson)],
    ["mode", enforcement.detail?.replace(/^mode /, "") ?? null],
    ["origin", chat.remoteOrigin && `remote. To make it fully local: acpmux claim ${name}`],
    ["moved to", chat.movedTo && (digText(chat.movedTo, "host") ?? JSON.stringify(chat.movedTo))],
    [
      "turns",
      `${chat.turnCount}${lastTurn === null ? "" : `, the last ${lastTurn.status}${lastTurn.detail ? ` (${lastTurn.detail})` : ""}`}`,
    ],
    ["prompt", chat.lastPrompt],
    ["reply", chat.preview],
    ["queued", chat.queued > 0 && `${chat.queued}. See: acpmux queue ${name}`],
    ["tags", tags.join(" ")],
  ]
  return rows.filter((row): row is [string, string] => Boolean(row[1]))
}

const show = Effect.fnUntraced(function* (sessionId: string, { json }: { json?: true }) {
  const chat = yield* (yield* daemonClient()).call("_acpmux/info", { sessionId })
  if (json) return yield* printJson(chat)
  yield* printTable(facts(chat), false)
  if (chat.turn === null && chat.lastTurn?.errorText)
    yield* printProse(`\nThe last turn failed: ${chat.lastTurn.errorText}`)
  for (const each of chat.pending) yield* print(`\n${describeRequest(each.request)}\n${howToAnswer(chat.name, each)}`)
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux show fix"))
    .action((session, options) => runVerb(show(session, options)))
