import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { WebSocket } from "ws"
import { digText } from "../domain/json.ts"
import { limits } from "../domain/limits.ts"
import { webSocketChannel } from "../rpc/wire/webSocketChannel.ts"
import type { Channel } from "../services/Channel.ts"
import { DaemonUnreachable } from "../services/DaemonSocket.ts"

export interface WebSocketOptions {
  readonly url: string
  /** `websocket.token` of the daemon's config.json. */
  readonly token: Redacted.Redacted
}

export const connectWebSocket = ({
  url,
  token,
}: WebSocketOptions): Effect.Effect<Channel, DaemonUnreachable, Scope.Scope> => {
  const unreachable = (error: unknown): DaemonUnreachable =>
    new DaemonUnreachable({ absent: false, message: `cannot reach ${url}: ${digText(error, "message")}` })
  const headers = { authorization: `Bearer ${Redacted.value(token)}` }
  const options = { headers, maxPayload: limits.messageBytes, handshakeTimeout: 10_000 }
  return Effect.acquireRelease(Effect.try({ try: () => new WebSocket(url, options), catch: unreachable }), (socket) =>
    Effect.sync(() => socket.terminate()),
  ).pipe(
    Effect.flatMap((socket) =>
      Effect.async<Channel, DaemonUnreachable>((resume) => {
        socket.on("error", (error) => resume(unreachable(error)))
        socket.once("open", () => resume(Effect.succeed(webSocketChannel(socket))))
      }),
    ),
  )
}
