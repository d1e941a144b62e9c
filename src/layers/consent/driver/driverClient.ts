// An MCP client for one driver process.
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { ResultSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { toolsOf } from "../../../domain/computerTools.ts"
import { DriverFailed } from "../../../domain/helperProtocol.ts"
import { digText } from "../../../domain/json.ts"
import { version } from "../../../domain/version.ts"
import type { Channel } from "../../../services/Channel.ts"
import type { ToolCall } from "../../../services/Driver.ts"
import { mcpLink } from "../mcpTransport.ts"

const maxInventoryPages = 100
/** The SDK gives up after a minute unless told otherwise, and would leave the action running. */
const noDeadline = 2 ** 31 - 1

interface DriverClient {
  readonly connect: Effect.Effect<void, DriverFailed>
  /** Every page. It is read again after the driver says that it has changed. */
  readonly inventory: Effect.Effect<unknown, DriverFailed>
  /** Sends before it returns. */
  readonly call: (call: ToolCall, signal: AbortSignal) => Promise<unknown>
  /** Reads until the driver's output ends. */
  readonly run: Effect.Effect<void>
}

export const driverError = (error: unknown): DriverFailed =>
  new DriverFailed({ message: `the driver failed: ${digText(error, "message") ?? String(error)}` })

export const makeDriverClient = (channel: Channel): Effect.Effect<DriverClient, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { transport, run } = mcpLink(channel, "client")
    const client = new Client({ name: "acpmux", version })
    yield* Effect.addFinalizer(() => Effect.promise(() => client.close()))

    async function listTools(): Promise<unknown> {
      let tools: ReadonlyArray<unknown> = []
      let cursor: string | undefined
      for (let pages = 0; pages < maxInventoryPages; pages++) {
        const page = await client.request({ method: "tools/list", params: { cursor } }, ResultSchema)
        tools = [...tools, ...toolsOf(page)]
        cursor = digText(page, "nextCursor")
        if (cursor === undefined) return { tools }
      }
      throw new Error(`its list of tools has more than ${maxInventoryPages} pages`)
    }

    let known: unknown
    let changes = 0
    client.setNotificationHandler(ToolListChangedNotificationSchema, () => {
      known = undefined
      changes++
    })
    const read = Effect.gen(function* () {
      const before = changes
      const listed = yield* Effect.tryPromise({ try: listTools, catch: driverError })
      if (changes === before) known = listed
      return listed
    })

    return {
      run,
      connect: Effect.tryPromise({ try: () => client.connect(transport), catch: driverError }),
      inventory: Effect.suspend(() => (known === undefined ? read : Effect.succeed(known))),
      call: (call, signal) =>
        client.request({ method: "tools/call", params: { ...call } }, ResultSchema, { signal, timeout: noDeadline }),
    }
  })
