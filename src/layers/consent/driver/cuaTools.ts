import { createRequire } from "node:module"
import type { CallToolResult, ListToolsResult } from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import { DriverFailed } from "../../../domain/helperProtocol.ts"
import { digText } from "../../../domain/json.ts"
import type { ToolSet } from "./serveTools.ts"

interface CuaModule {
  readonly CuaDriver: {
    readonly create: (options: undefined) => {
      readonly listToolsJson: () => Promise<string>
      readonly callTool: (name: string, argumentsJson: string) => Promise<{ readonly rawJson: string }>
    }
  }
}

/** @trycua/cua-driver is a library, with no server of its own. `entry` is its main file. */
export const cuaTools = (entry: string): Effect.Effect<ToolSet, DriverFailed> =>
  Effect.try({
    try: (): ToolSet => {
      const driver = (createRequire(import.meta.url)(entry) as CuaModule).CuaDriver.create(undefined)
      return {
        name: "cua-driver",
        list: async () => (JSON.parse(await driver.listToolsJson()) as ListToolsResult).tools,
        call: async (name, args) =>
          JSON.parse((await driver.callTool(name, JSON.stringify(args))).rawJson) as CallToolResult,
      }
    },
    catch: (error) => new DriverFailed({ message: `cannot load ${entry}: ${digText(error, "message")}` }),
  })
