import { closeSync, writeSync } from "node:fs"
import * as Effect from "effect/Effect"
import { digText } from "../domain/json.ts"
import { plural } from "../domain/text.ts"
import { homeFrom } from "../layers/Home.ts"
import { processEntry } from "../layers/system/processTable.ts"
import { runningClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { wholeNumber } from "./support/input.ts"
import { print, printJson, tell } from "./support/output.ts"
import { CliError, ExitCode, runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const run = Effect.fnUntraced(function* (options: { listen?: string; readyFd?: number; memory?: boolean }) {
  const { runDaemon } = yield* Effect.promise(() => import("../layers/daemon/runDaemon.ts"))
  let { readyFd } = options
  const announce = (line: object): Effect.Effect<void> =>
    Effect.ignore(
      Effect.try(() => {
        if (readyFd === undefined) return
        const fd = readyFd
        readyFd = undefined
        writeSync(fd, `${JSON.stringify(line)}\n`)
        closeSync(fd)
      }),
    )
  yield* runDaemon(homeFrom(process.env), {
    ...options,
    onReady: (status) =>
      Effect.zipRight(
        announce({ ready: true, ...status, webUrl: status.listen && `ws://${status.listen}` }),
        tell(
          `acpmux daemon ${status.pid} listens on ${status.socket}${status.listen ? ` and ws://${status.listen}` : ""}`,
        ),
      ),
  }).pipe(
    Effect.tapError((error) => announce({ ready: false, error: error.message, reason: digText(error, "reason") })),
  )
})

const status = Effect.fnUntraced(function* ({ json }: { json?: boolean }) {
  const daemon = yield* runningClient
  if (daemon === undefined)
    return yield* new CliError({ message: "no daemon runs. Any other acpmux command starts one." })
  const found = yield* daemon.call("_acpmux/status", {})
  if (json) return yield* printJson(found)
  yield* print(`acpmux ${found.version}, pid ${found.pid}, on ${homeFrom(process.env).socket}`)
  if (found.webUrl !== null) yield* print(`WebSocket: ${found.webUrl}`)
  yield* print(`${plural(found.sessions, "chat")}, ${plural(found.liveAgents, "running agent")}`)
})

const stop = Effect.gen(function* () {
  const daemon = yield* runningClient
  if (daemon === undefined) return yield* tell("No daemon runs.")
  const { pid } = yield* daemon.call("_acpmux/status", {})
  yield* Effect.catchTag(daemon.call("_acpmux/shutdown", {}), "ConnectionLost", () => Effect.void)
  for (let waits = 0; processEntry(pid) !== undefined; waits++) {
    if (waits === 1500) {
      return yield* new CliError({
        message: `the daemon did not stop. End it: kill -9 ${pid}`,
        exitCode: ExitCode.timeout,
      })
    }
    yield* Effect.sleep("10 millis")
  }
  yield* tell("Stopped the daemon.")
})

export const define: Define = (command) => {
  command.addHelpText("after", example("acpmux daemon status"))
  command
    .command("run")
    .description("run the daemon in the foreground")
    .option("--listen <address>", "also serve WebSocket on HOST:PORT")
    .option("--ready-fd <n>", "write one JSON line there when ready", wholeNumber)
    .option("--memory", "keep chats in memory only")
    .addHelpText("after", example("acpmux daemon run"))
    .action((options) => runVerb(run(options), { onSignal: 0 }))
  command
    .command("status")
    .description("say whether it runs; exit 1 if not")
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux daemon status --json"))
    .action((options) => runVerb(status(options)))
  command
    .command("stop")
    .description("stop it and its agents; chats are kept")
    .addHelpText("after", example("acpmux daemon stop"))
    .action(() => runVerb(stop))
}
