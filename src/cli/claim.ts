import * as Effect from "effect/Effect"
import { plural } from "../domain/text.ts"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { print, printJson, tell } from "./support/output.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const about = `
A chat that came from another machine runs without the folder's hooks and MCP
servers, and Claude Code runs it in a sandbox. Once claimed, it runs like a chat
that began here. Its policy and mode stay, and its queue waits for you. The
sender wrote its history, which steers the agent: read it first with acpmux log.`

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
          if (json) return yield* printJson(chat)
          yield* print(`${chat.name} is a local chat, with policy ${chat.enforcement.policy}.`)
          if (chat.queued === 0) return
          yield* tell(`Its queue holds ${plural(chat.queued, "prompt")}. Read: acpmux queue ${chat.name}`)
          yield* tell(`Then run: acpmux queue ${chat.name} --resume`)
        }),
      ),
    )
