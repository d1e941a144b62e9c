import * as Effect from "effect/Effect"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { tell } from "./support/output.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const remove = Effect.fnUntraced(function* (keys: ReadonlyArray<string>) {
  const { call } = yield* daemonClient()
  const doomed = new Map<string, string>()
  for (const key of keys) {
    const { sessionId, name } = yield* call("_acpmux/info", { sessionId: key })
    // Or `rm fix`, run twice, would delete fix-codex.
    if (key !== name && key !== sessionId) {
      return yield* usageError(`rm takes a whole name or id. To delete ${name}: acpmux rm ${name}`)
    }
    doomed.set(sessionId, name)
  }
  for (const [sessionId, name] of doomed) {
    yield* call("_acpmux/kill", { sessionId, purge: true })
    yield* tell(`Deleted ${name}.`)
  }
})

export const define: Define = (command) =>
  command
    .argument("<session...>", "whole names or ids")
    .addHelpText("after", example("acpmux rm fix fix-codex"))
    .action((sessions) => runVerb(remove(sessions)))
