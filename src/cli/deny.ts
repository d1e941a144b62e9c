import { decide } from "./chat/decide.ts"
import { example } from "./support/example.ts"
import { sessionArgument } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .argument("[request]", "the request's id, if several are waiting")
    .addHelpText("after", example("acpmux deny fix"))
    .action((session, request) => runVerb(decide(session, request, "no")))
