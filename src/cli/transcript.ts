import * as Effect from "effect/Effect"
import { plural, shellQuote } from "../domain/text.ts"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { print, printJson, tell } from "./support/output.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

export const define: Define = (command) =>
  command
    .argument("<session>", "a chat, also one begun in an agent's own CLI")
    .option("--skip <count>", "leave out this many of the newest messages", "0")
    .option("--grep <text>", "only messages that contain this text, in any case")
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux transcript fix --skip 40", "acpmux transcript fix --grep migration"))
    .action((sessionId, { skip, grep, json }) =>
      runVerb(
        Effect.gen(function* () {
          if (!/^\d{1,9}$/.test(skip)) return yield* usageError("--skip takes a number of messages")
          const { call } = yield* daemonClient()
          const page = yield* call("_acpmux/transcript", {
            sessionId,
            skip: Number(skip),
            containing: grep || undefined,
          })
          if (json) return yield* printJson(page)
          if (page.messages === 0) return yield* tell("No messages.")
          yield* print(page.text)
          if (page.earlier === 0) return
          const words = [sessionId, ...(grep ? ["--grep", grep] : []), "--skip", `${Number(skip) + page.messages}`]
          yield* tell(
            `\n${plural(page.earlier, "earlier message")}: acpmux transcript ${words.map(shellQuote).join(" ")}`,
            "dim",
          )
        }),
      ),
    )
