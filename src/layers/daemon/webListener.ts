// The WebSocket listener. Every upgrade needs the token, and a browser also needs an allowed origin.
import { randomBytes } from "node:crypto"
import { createServer, type IncomingMessage, STATUS_CODES } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { WebSocketServer } from "ws"
import type { Config } from "../../domain/config.ts"
import { storageFailed } from "../../domain/errors.ts"
import { limits } from "../../domain/limits.ts"
import { serveConnection } from "../../rpc/connection.ts"
import { webSocketChannel } from "../../rpc/wire/webSocketChannel.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { isSecret } from "../isSecret.ts"
import { ListenFailed, listen } from "../system/listen.ts"

type Settings = NonNullable<Config["websocket"]>

/** The connection's control, or the HTTP status that refuses it. */
function authorize(request: IncomingMessage, { token, allowedOrigins = [] }: Settings, peerToken: string) {
  const { authorization, origin, "sec-websocket-protocol": protocols = "" } = request.headers
  const offered =
    /^Bearer (.+)$/i.exec(authorization ?? "")?.[1] ?? /(?:^|,)\s*acpmux\.token\.([^,\s]+)/.exec(protocols)?.[1]
  if (!isSecret(offered, token)) return 401
  if (origin !== undefined && !allowedOrigins.includes(origin)) return 403
  const claims = request.headersDistinct["x-acpmux-peer-token"]
  if (claims === undefined) return "web"
  const isLoopback = /^(::1$|(::ffff:)?127\.)/.test(request.socket.remoteAddress ?? "")
  return isLoopback && claims.length === 1 && isSecret(claims[0], peerToken) ? "peer" : 401
}

/** Gives the `host:port` that it listens on. A bare port means loopback. */
export const listenWeb = Effect.fnUntraced(function* (address: string, settings: Settings) {
  const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d{1,5})$/.exec(address) ?? []
  if (port === undefined || Number(port) > 65_535) {
    return yield* new ListenFailed({ message: `cannot listen on "${address}": expected HOST:PORT or PORT` })
  }
  const fs = yield* FileSystem
  const run = join((yield* Home).directory, "run")
  const peerToken = randomBytes(32).toString("hex")
  const saveToken = Effect.zipRight(fs.makeDirectory(run), fs.writeAtomic(join(run, "peer.token"), peerToken))
  yield* Effect.mapError(saveToken, storageFailed)

  const fork = yield* FiberSet.makeRuntime<Effect.Effect.Context<ReturnType<typeof serveConnection>>>()
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: limits.messageBytes,
    handleProtocols: (offered) => offered.has("acpmux.v1") && "acpmux.v1",
  })
  const server = createServer((_, response) => response.writeHead(426).end()).on("upgrade", (request, stream, head) => {
    stream.on("error", () => stream.destroy())
    const origin = authorize(request, settings, peerToken)
    if (typeof origin === "number") {
      return stream.end(`HTTP/1.1 ${origin} ${STATUS_CODES[origin]}\r\nConnection: close\r\n\r\n`, () =>
        stream.destroy(),
      )
    }
    sockets.handleUpgrade(request, stream, head, (socket) => {
      const channel = webSocketChannel(socket, (write) => {
        stream.cork()
        write()
        stream.uncork()
      })
      const hangUp = Effect.sync(() => socket.terminate())
      fork(Effect.ensuring(serveConnection(channel, { origin, isAgent: false }), hangUp))
    })
  })
  yield* listen(server, { host: host || "127.0.0.1", port: Number(port) })
  const bound = server.address() as AddressInfo
  return `${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`
})
