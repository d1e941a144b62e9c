import { decide } from "./chat/decide.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .argument("[request]", "the request's id, if several are waiting")
    .option("--always", "let the agent remember it, also in later chats")
    .addHelpText("after", example("acpmux allow fix"))
    .action((session, request, { always }) => runVerb(decide(session, request, always ? "always" : "yes")))
