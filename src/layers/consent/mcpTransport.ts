// The MCP SDK over one of our channels, which brings our limits on size and depth, and an answer to a bad line.
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js"
import { ErrorCode, type JSONRPCMessage, JSONRPCMessageSchema } from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { dig, parseJson } from "../../domain/json.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import type { Channel } from "../../services/Channel.ts"
import { isTooLarge, tooLarge } from "./jsonLines.ts"

interface McpLink {
  readonly transport: Transport
  /** Reads until the other side stops sending. A client also stops at an oversized line, whose request it cannot tell. */
  readonly run: Effect.Effect<void>
  /** Waits until each request that came in has its answer. */
  readonly answered: Effect.Effect<void>
}

export function mcpLink(channel: Channel, role: "client" | "server"): McpLink {
  const started = Effect.unsafeMakeLatch(false)
  const answered = Effect.unsafeMakeLatch(true)
  const unanswered = new Set<unknown>()
  function settle(id: unknown): void {
    if (unanswered.delete(id) && unanswered.size === 0) answered.unsafeOpen()
  }

  const transport: Transport = {
    start: async () => started.unsafeOpen(),
    close: async () => transport.onclose?.(),
    send: async (message) => {
      const text = JSON.stringify(message)
      if (role === "client" && isTooLarge(text)) throw new Error(tooLarge)
      channel.send([text])
      if (!("method" in message)) settle(message.id)
    },
  }

  function refuse(code: ErrorCode, message: string, id?: unknown): void {
    const known = typeof id === "string" || Number.isSafeInteger(id) ? { id } : {}
    if (role === "server") channel.send([JSON.stringify({ jsonrpc: "2.0", ...known, error: { code, message } })])
  }

  function deliver(line: Line): void {
    if (line instanceof Oversized) return refuse(ErrorCode.InvalidRequest, tooLarge)
    const json = parseJson(line.toString())
    if (Either.isLeft(json)) return refuse(ErrorCode.ParseError, `Parse error: ${json.left}`)
    // The SDK drops what is no message. Only a server owes an answer to it.
    if (role === "client") return transport.onmessage?.(json.right as JSONRPCMessage)
    const { data: message } = JSONRPCMessageSchema.safeParse(json.right)
    if (message === undefined) return refuse(ErrorCode.InvalidRequest, "Invalid request", dig(json.right, "id"))
    if ("method" in message && "id" in message) {
      unanswered.add(message.id)
      answered.unsafeClose()
    } else if ("method" in message && message.method === "notifications/cancelled") settle(message.params?.requestId)
    transport.onmessage?.(message)
  }

  const run = Effect.gen(function* () {
    yield* started.await
    while (true) {
      const lines = yield* channel.receive
      lines.forEach(deliver)
      if (role === "client" && lines.some((line) => line instanceof Oversized)) return
    }
  }).pipe(Effect.ignore)

  return { transport, run, answered: answered.await }
}
