import * as Effect from "effect/Effect"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { print, printJson } from "./support/output.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const about = `
A chat that came from another machine runs in a sandbox, without the folder's
hooks and MCP servers. Once claimed, it runs like a chat that began here. Its
policy and mode stay as they are. The sender wrote its history, which steers the
agent: read it first with acpmux log SESSION.`

export const define: Define = (command) =>
  command
    .argument("<session>", "an id, a name or a unique prefix")
    .option("--json", "print the chat as JSON")
    .addHelpText("after", `${about}\n${example("acpmux claim fix-login")}`)
    .action((sessionId, { json }) =>
      runVerb(
        Effect.gen(function* () {
          const { call } = yield* daemonClient()
          const chat = yield* call("_acpmux/claim", { sessionId })
          yield* json ? printJson(chat) : print(`${chat.name} is a local chat, with policy ${chat.enforcement.policy}.`)
        }),
      ),
    )
