import * as Effect from "effect/Effect"
import { attachView } from "./chat/attachView.ts"
import { connectChat } from "./chat/connect.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .addHelpText("after", "\nLeaving does not stop the turn. With no terminal it ends when the chat is idle.")
    .addHelpText("after", example("acpmux attach fix"))
    .action((session) => runVerb(Effect.flatMap(connectChat, (client) => attachView(client, session))))
