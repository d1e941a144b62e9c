// The package's export: a typed Effect client for the daemon.
import { fileURLToPath } from "node:url"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ProcessEnv } from "./harness/Harness.ts"
import { homeFrom } from "./layers/Home.ts"
import { connectOrStart } from "./layers/startDaemon.ts"
import { connectWebSocket, type WebSocketOptions } from "./layers/webSocket.ts"
import { Acpmux, makeAcpmux } from "./rpc/Acpmux.ts"
import type { DaemonUnreachable } from "./services/DaemonSocket.ts"

export { chunkText } from "./domain/content.ts"
export type * from "./domain/errors.ts"
export type { Event } from "./domain/events.ts"
export type { Handoff, HandoffRefused } from "./domain/handoff.ts"
export type { ConnectionLost, RpcFailure } from "./domain/jsonRpc.ts"
export type { Detail, Summary } from "./domain/summary.ts"
export { Acpmux, type FollowOptions, type StreamError } from "./rpc/Acpmux.ts"
export type { SessionChanged } from "./rpc/notifications.ts"
export type { DaemonUnreachable, WebSocketOptions }

/** This user's daemon, which is started if need be. `env` says where its home is, and is what it starts with. */
export const layer = (env: ProcessEnv = process.env): Layer.Layer<Acpmux, DaemonUnreachable> => {
  const selfArgv = [process.execPath, fileURLToPath(new URL("../bin/acpmux.cjs", import.meta.url))] as const
  return Layer.scoped(Acpmux, makeAcpmux(Effect.suspend(() => connectOrStart({ ...homeFrom(env), selfArgv }))))
}

/** A daemon's WebSocket listener, under `web` control. Local-only methods fail with `RpcFailure`. */
export const layerWebSocket = (options: WebSocketOptions): Layer.Layer<Acpmux, DaemonUnreachable> =>
  Layer.scoped(Acpmux, makeAcpmux(connectWebSocket(options)))
