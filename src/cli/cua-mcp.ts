import { runBridge } from "../layers/consent/bridge/bridge.ts"
import { dialHelper } from "../layers/consent/bridge/helperLink.ts"
import { computerUseFolder } from "../layers/consent/endpoint.ts"
import { homeFrom } from "../layers/Home.ts"
import { lineChannel } from "../rpc/wire/channel.ts"
import { example } from "./support/example.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

export const define: Define = (command) =>
  command
    .description(
      "Be an MCP server on stdio with the tools of `acpmux desktop`, each behind consent. Local chats get it when config.json has computerUse.",
    )
    .addHelpText("after", example("claude mcp add cmux-cua -- acpmux cua-mcp"))
    .action(() => {
      const dial = dialHelper(computerUseFolder(homeFrom(process.env)))
      const stdio = lineChannel(process.stdin, process.stdout)
      runVerb(runBridge(stdio, dial, process.env.ACPMUX_SESSION_NAME || undefined), { onSignal: 0 })
    })
