// An MCP server that does what the protocol allows and simple drivers do not: it pages, changes its tools and pings.
import { writeFileSync } from "node:fs"
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"

const server = new Server({ name: "odd", version: "1" }, { capabilities: { tools: { listChanged: true } } })
const tool = (name, readOnlyHint) => ({ name, inputSchema: { type: "object" }, annotations: { readOnlyHint } })
const said = (text) => ({ content: [{ type: "text", text }] })
let hasTurned = false

const actions = {
  look: () => {
    writeFileSync("copy.png", "pixels")
    return said(process.cwd())
  },
  environment: () => said(JSON.stringify(process.env)),
  big: ({ bytes }) => said("x".repeat(bytes)),
  fail: () => Promise.reject(new Error("no such window")),
  turn: async () => {
    hasTurned = true
    await server.sendToolListChanged()
    await server.ping()
    return said("turned")
  },
}

server.setRequestHandler(ListToolsRequestSchema, ({ params }) =>
  params?.cursor === undefined
    ? { tools: ["environment", "big", "fail", "turn"].map((name) => tool(name, true)), nextCursor: "" }
    : { tools: [tool("look", !hasTurned)] },
)
server.setRequestHandler(CallToolRequestSchema, ({ params }) => actions[params.name](params.arguments))
console.log("a banner that is no JSON")
await server.connect(new StdioServerTransport())
