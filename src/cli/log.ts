import * as Effect from "effect/Effect"
import type { Event } from "../domain/events.ts"
import { eachPage } from "../rpc/history.ts"
import { connectionLost } from "../rpc/wire/channel.ts"
import { connectChat } from "./chat/connect.ts"
import { makeRenderer, shownKinds, wholeScreen } from "./chat/render.ts"
import { wholeNumber } from "./support/input.ts"
import { jsonText, stdoutDrained } from "./support/output.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

interface Options {
  readonly json?: true
  readonly follow?: true
  readonly after?: number
  readonly kinds?: Array<string>
}

const log = Effect.fnUntraced(function* (key: string, { json, follow, after = 0, ...options }: Options) {
  const client = yield* connectChat
  const kinds = options.kinds ?? (json ? ["all"] : shownKinds)
  const { sessionId, name, lastSeq } = yield* follow
    ? Effect.map(client.attach(key, 0, kinds), (page) => ({ ...page.session, lastSeq: page.lastSeq }))
    : client.call("_acpmux/info", { sessionId: key })
  const view = makeRenderer(wholeScreen, name, true)
  const show = (events: ReadonlyArray<Event>): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (json) process.stdout.write(events.map((event) => `${jsonText(event)}\n`).join(""))
      else view.render(events)
      return stdoutDrained
    })

  const extent = follow || json ? { lastSeq } : { lastSeq: Infinity, joinChunks: true }
  yield* eachPage(client.call, { sessionId, kinds, afterSeq: after, ...extent }, show)
  if (!follow) return view.endLine()
  yield* client.listen(show)
  return yield* Effect.zipRight(client.disconnected, connectionLost())
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .option("-f, --follow", "keep printing as the chat goes on")
    .option("--after <seq>", "start after this record", wholeNumber)
    .option("--kinds <list>", "only these kinds of record, such as mux", (list) => list.split(","))
    .option("--json", "print every record, one to a line")
    .addHelpText("after", example("acpmux log fix", "acpmux log fix --json --kinds turn_result"))
    .action((session, options) => runVerb(log(session, options)))
