import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import type { JsonObject } from "../../../domain/json.ts"
import { version } from "../../../domain/version.ts"
import type { Channel } from "../../../services/Channel.ts"
import { mcpLink } from "../mcpTransport.ts"

export interface ToolSet {
  readonly name: string
  readonly list: () => Promise<Array<Tool>>
  readonly call: (name: string, args: JsonObject) => Promise<CallToolResult>
}

/** Is the MCP stdio server that the helper expects of any driver, until its input ends. */
export const serveTools = ({ name, list, call }: ToolSet, stdio: Channel): Effect.Effect<void> =>
  Effect.gen(function* () {
    const server = new Server({ name, version }, { capabilities: { tools: {} } })
    server.setRequestHandler(ListToolsRequestSchema, async () => ({ tools: await list() }))
    server.setRequestHandler(CallToolRequestSchema, ({ params }) => call(params.name, params.arguments ?? {}))
    const { transport, run } = mcpLink(stdio, "server")
    yield* Effect.promise(() => server.connect(transport))
    yield* run
  })
