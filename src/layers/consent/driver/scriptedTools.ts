// A driver with no display, for the demo. Like the real ones, it types on through a cancel and saves where it is told.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js"
import type { JsonObject } from "../../../domain/json.ts"
import type { ToolSet } from "./serveTools.ts"

const keyMs = 10

const tools: Array<Tool> = [
  {
    name: "screenshot",
    description: "Read the scripted screen",
    inputSchema: { type: "object", properties: { filename: { type: "string" } } },
    annotations: { readOnlyHint: true },
  },
  {
    name: "type_text",
    description: "Type on the scripted screen",
    inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
    annotations: { readOnlyHint: false },
  },
]

const said = (text: string): CallToolResult => ({ content: [{ type: "text", text }] })

/** The file `screen` stands for the screen. */
export function scriptedTools(screen: string): ToolSet {
  async function call(name: string, { filename, text }: JsonObject): Promise<CallToolResult> {
    if (name === "screenshot") {
      const shown = readFileSync(screen, "utf8")
      if (typeof filename === "string") writeFileSync(filename, shown)
      return said(shown)
    }
    if (name !== "type_text" || typeof text !== "string") return { ...said(`cannot do ${name}`), isError: true }
    for (const character of text) {
      appendFileSync(screen, character)
      await sleep(keyMs)
    }
    return said("typed")
  }
  return { name: "scripted-driver", list: async () => tools, call }
}
