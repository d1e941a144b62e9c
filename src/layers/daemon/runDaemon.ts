// The daemon process: claim the home, build the services, listen, and on the way out undo each in reverse.
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Config } from "../../domain/config.ts"
import { ConfigInvalid } from "../../domain/errors.ts"
import { serveConnection } from "../../rpc/connection.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Lifecycle } from "../../services/Lifecycle.ts"
import * as AgentLedger from "../agents/ledger.ts"
import * as DaemonSocket from "../DaemonSocket.ts"
import { disk, make as makeFileSystem } from "../FileSystem.ts"
import * as Processes from "../Processes.ts"
import { readConfig } from "../Profile.ts"
import { listenSocket, socketRemoved } from "../system/listen.ts"
import { isAgentProcess, markDescendants } from "../system/processTable.ts"
import { inspectPeer } from "../system/socketPeer.ts"
import { claimHome } from "./claimHome.ts"
import { makeLifecycle } from "./lifecycle.ts"
import * as Services from "./services.ts"

interface DaemonOptions {
  readonly listen?: string | undefined
  readonly memory?: boolean | undefined
  readonly onReady: (status: { pid: number; socket: string; listen: string | null }) => Effect.Effect<void>
}

function serveSocket(socket: Socket) {
  const peer = inspectPeer(socket, ({ pid, uid }) => ({ uid, isAgent: isAgentProcess(pid) }))
  if (peer !== undefined && peer.uid !== process.getuid?.()) return Effect.void
  // One that cannot be identified, as when it has already exited, may narrow and no more.
  return serveConnection(lineChannel(socket, socket), { origin: "local", isAgent: peer?.isAgent ?? true })
}

export const runDaemon = Effect.fnUntraced(function* (home: Home["Type"], options: DaemonOptions) {
  yield* claimHome.pipe(Effect.provideService(FileSystem, disk), Effect.provideService(Home, home))
  markDescendants()

  // With a broken config.json the daemon still serves its chats, and whatever needs the config names the fault.
  const { store, websocket } = yield* Effect.orElseSucceed(readConfig(disk, home), (): Config => ({}))
  const fs =
    options.memory || store?.mode === "memory"
      ? makeFileSystem((yield* Effect.promise(() => import("./memoryStore.ts"))).withMemoryStore(home.directory))
      : disk
  const lifecycle = makeLifecycle(process.pid)
  const machine = Layer.mergeAll(AgentLedger.layer, Processes.layer, DaemonSocket.layer).pipe(
    Layer.provideMerge(Layer.succeed(Home, home)),
    Layer.merge(Layer.merge(Layer.succeed(FileSystem, fs), Layer.succeed(Lifecycle, lifecycle))),
  )
  const services = yield* Layer.build(Layer.provideMerge(Services.layer, machine))

  const address = options.listen ?? (websocket && (websocket.listen ?? "0"))
  if (address !== undefined) {
    if (websocket === undefined)
      return yield* new ConfigInvalid({ message: "--listen needs websocket.token in config.json" })
    const { listenWeb } = yield* Effect.promise(() => import("./webListener.ts"))
    lifecycle.listen = yield* Effect.provide(listenWeb(address, websocket), services)
  }
  yield* Effect.provide(listenSocket(home.socket, serveSocket), services)
  // Nobody could reach it any more, and it would keep the next daemon from starting, or write into that one's home.
  yield* socketRemoved(home.socket).pipe(
    Effect.zipRight(Effect.logWarning(`${home.socket} was removed, so the daemon stops`)),
    Effect.zipRight(lifecycle.stopping.open),
    Effect.forkScoped,
  )
  yield* Effect.yieldNow()
  yield* options.onReady({ pid: process.pid, socket: home.socket, listen: lifecycle.listen })
  yield* lifecycle.stopping.await
})
