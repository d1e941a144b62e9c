// The sandbox has a loopback of its own and no other network. These sockets lead out of it.
import { randomUUID } from "node:crypto"
import type { Socket } from "node:net"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { type Endpoint, isLoopback } from "../../domain/hosts.ts"
import { Home } from "../../services/Home.ts"
import { socketPath } from "../Home.ts"
import { listenSocket } from "../system/listen.ts"
import type { Relay } from "./bubblewrap.ts"
import { dial, makeProxy, splice } from "./proxy.ts"

/** Below the range that the kernel hands out, and no port that development servers favour. */
const proxyPort = 31_283

/** On each socket, so that an agent cannot use up the daemon's files. */
const maxConnections = 256

const proxyUrl = `http://127.0.0.1:${proxyPort}`
const proxyVariables = { HTTP_PROXY: proxyUrl, HTTPS_PROXY: proxyUrl, NO_PROXY: "localhost,127.0.0.1,::1" }

export const proxyEnv: Readonly<Record<string, string>> = {
  ...proxyVariables,
  ...Object.fromEntries(Object.entries(proxyVariables).map(([name, value]) => [name.toLowerCase(), value])),
  NODE_USE_ENV_PROXY: "1",
}

export const openRelays = Effect.fnUntraced(function* (folder: string, allowed: ReadonlyArray<Endpoint>) {
  const { env } = yield* Home
  const open = Effect.fnUntraced(function* ({ host, port }: Endpoint, serve: (client: Socket) => void) {
    const preferred = join(folder, `${randomUUID().slice(0, 8)}.sock`)
    const socket = socketPath(preferred, preferred)
    let clients = 0
    yield* listenSocket(socket, (client) =>
      Effect.async((resume) => {
        if (clients >= maxConnections) return resume(Effect.void)
        clients++
        client.once("close", () => {
          clients--
          resume(Effect.void)
        })
        serve(client)
      }),
    )
    return { host: host === "localhost" ? "127.0.0.1" : host, port, socket } satisfies Relay
  })

  const proxy = makeProxy(env, allowed)
  // Loopback bypasses the proxy, so that the agent reaches servers that it starts. An allowed port there is passed on.
  const local = new Map(allowed.filter(isLoopback).map((target) => [target.port, target]))
  return yield* Effect.all([
    open({ host: "127.0.0.1", port: proxyPort }, (client) => proxy.emit("connection", client)),
    ...[...local.values()].map((target) =>
      open(target, (client) => {
        dial(env, target).then(
          (socket) => splice(client, socket),
          () => client.destroy(),
        )
      }),
    ),
  ])
})
