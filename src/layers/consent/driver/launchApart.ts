import { spawn } from "node:child_process"
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import { lineChannel } from "../../../rpc/wire/channel.ts"
import type { Home } from "../../../services/Home.ts"
import type { ToolCall } from "../../../services/Driver.ts"
import { driverError, makeDriverClient } from "./driverClient.ts"
import type { ToolSet } from "./serveTools.ts"

/**
 * A revoke kills the driver's process group, and would take the person's unsaved work in any program that the driver
 * had opened. So `launch_app` runs in a short-lived twin with a group of its own. The twin ends when this process does.
 */
export function launchingApart(
  tools: ToolSet,
  { selfArgv: [node, ...self], userHome }: Home["Type"],
  twinArgs: ReadonlyArray<string>,
): ToolSet {
  const inTwin = Effect.fnUntraced(function* (call: ToolCall) {
    const twin = yield* Effect.acquireRelease(
      Effect.sync(() =>
        spawn(node, [...self, ...twinArgs], { cwd: userHome, detached: true, stdio: ["pipe", "pipe", "ignore"] }),
      ),
      (child) => Effect.sync(() => child.kill("SIGKILL")),
    )
    const client = yield* makeDriverClient(lineChannel(twin.stdout, twin.stdin))
    const answer = Effect.tryPromise({ try: (signal) => client.call(call, signal), catch: driverError })
    return yield* Effect.raceFirst(
      Effect.zipRight(client.connect, answer),
      Effect.zipRight(client.run, driverError("the launcher exited")),
    )
  }, Effect.scoped)

  return {
    ...tools,
    call: (name, args) =>
      name === "launch_app"
        ? (Effect.runPromise(inTwin({ name, arguments: args })) as Promise<CallToolResult>)
        : tools.call(name, args),
  }
}
