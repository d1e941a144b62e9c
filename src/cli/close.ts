import * as Effect from "effect/Effect"
import { plural } from "../domain/text.ts"
import { daemonClient } from "./support/daemon.ts"
import { tell } from "./support/output.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const close = Effect.fnUntraced(function* (key: string) {
  const { call } = yield* daemonClient()
  const { sessionId, name, queued } = yield* call("_acpmux/info", { sessionId: key })
  yield* call("_acpmux/kill", { sessionId })
  const withdrawn = queued > 0 ? ` and withdrew ${plural(queued, "queued prompt")}` : ""
  yield* tell(`Closed ${name}${withdrawn}. A new prompt reopens it.`)
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .addHelpText("after", example("acpmux close fix"))
    .action((session) => runVerb(close(session)))
