import { resolve } from "node:path"
import { Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { printJson, printProse } from "./support/output.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const meanings = {
  trusted: "trusted. Its hooks and MCP servers load when an agent next starts.",
  untrusted: "not trusted. Its hooks and MCP servers stay off when an agent next starts.",
  unknown: "unanswered. Its hooks and MCP servers stay off.",
}

const trust = Effect.fnUntraced(function* (folder: string, options: { revoke?: true; show?: true; json?: true }) {
  const { call } = yield* daemonClient()
  const cwd = resolve(folder)
  const status = yield* options.show
    ? call("acp.trust.get", { cwd })
    : call("acp.trust.set", { cwd, level: options.revoke ? "untrusted" : "trusted" })
  yield* options.json ? printJson(status) : printProse(`${status.cwd} is ${meanings[status.level]}`)
})

export const define: Define = (command) =>
  command
    .argument("[dir]", "the folder", ".")
    .option("--revoke", "distrust it, whatever the agent's own records say")
    .addOption(new Option("--show", "only say whether it is trusted").conflicts("revoke"))
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux trust ~/src/app"))
    .action((folder, options) => runVerb(trust(folder, options)))
