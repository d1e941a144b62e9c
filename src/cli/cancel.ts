import * as Effect from "effect/Effect"
import { connectChat } from "./chat/connect.ts"
import { tell } from "./support/output.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const cancel = Effect.fnUntraced(function* (key: string) {
  const client = yield* connectChat
  const { session } = yield* client.attach(key, 0, ["turn_result"])
  const ended = Effect.unsafeMakeLatch(session.turn === null)
  yield* client.listen((events) => (events.length > 0 ? ended.open : Effect.void))
  yield* client.call("session/cancel", { sessionId: session.sessionId })
  yield* Effect.raceFirst(ended.await, client.disconnected)
  yield* tell(
    session.turn === null ? `No turn was running in ${session.name}.` : `Stopped the turn in ${session.name}.`,
  )
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .addHelpText("after", example("acpmux cancel fix"))
    .action((session) => runVerb(cancel(session)))
