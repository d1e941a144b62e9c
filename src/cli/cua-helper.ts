import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { cuaTools } from "../layers/consent/driver/cuaTools.ts"
import { launchingApart } from "../layers/consent/driver/launchApart.ts"
import { scriptedTools } from "../layers/consent/driver/scriptedTools.ts"
import { serveTools, type ToolSet } from "../layers/consent/driver/serveTools.ts"
import { releaseHeldInput } from "../layers/consent/driver/x11.ts"
import { harden } from "../layers/consent/harden.ts"
import { runHelper } from "../layers/consent/helper/helper.ts"
import * as HomeLayer from "../layers/Home.ts"
import * as ProcessesLayer from "../layers/Processes.ts"
import { markDescendants } from "../layers/system/processTable.ts"
import { lineChannel } from "../rpc/wire/channel.ts"
import type { Channel } from "../services/Channel.ts"
import { example } from "./support/example.ts"
import { CliError, runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const stdio = (): Channel => lineChannel(process.stdin, process.stdout)

const helper = Effect.gen(function* () {
  yield* harden
  // A program that the driver launches for an agent is the agent's, and can grant nothing.
  markDescendants()
  yield* runHelper(stdio())
}).pipe(Effect.provide(Layer.merge(HomeLayer.layer, ProcessesLayer.layer)))

/** An ordinary exit would wait for the library's threads, which may be typing. */
const drive = (tools: ToolSet): Effect.Effect<unknown> =>
  Effect.map(serveTools(tools, stdio()), () => process.kill(process.pid, "SIGKILL"))

export const define: Define = (command) => {
  command.addHelpText("after", example("acpmux desktop")).action(() => runVerb(helper, { onSignal: 0 }))
  command
    .command("driver")
    .description("serve @trycua/cua-driver as an MCP server")
    .argument("<entry>", "the library's main file")
    .option("--launch-here", "open programs in this process group")
    .action((entry, { launchHere }) => {
      const twin = ["cua-helper", "driver", entry, "--launch-here"]
      const home = HomeLayer.homeFrom(process.env)
      runVerb(Effect.flatMap(cuaTools(entry), (tools) => drive(launchHere ? tools : launchingApart(tools, home, twin))))
    })
  command
    .command("scripted-driver")
    .description("a driver with no display, for the demo")
    .argument("<screen>", "the file that stands for the screen")
    .action((screen) => runVerb(drive(scriptedTools(screen))))
  command
    .command("release-input")
    .description("release the keys and buttons that a killed driver held")
    .action(() =>
      runVerb(Effect.try({ try: releaseHeldInput, catch: (error) => new CliError({ message: String(error) }) })),
    )
}
