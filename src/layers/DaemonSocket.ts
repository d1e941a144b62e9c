import { statSync } from "node:fs"
import { connect, type Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { digText } from "../domain/json.ts"
import { lineChannel } from "../rpc/wire/channel.ts"
import { DaemonSocket, DaemonUnreachable } from "../services/DaemonSocket.ts"

/** Connects to a Unix socket that this user owns. In a shared folder anyone could have put one at that path. */
export const connectSocket = (path: string): Effect.Effect<Socket, DaemonUnreachable, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<Socket, DaemonUnreachable>((resume) => {
      const fail = (error: unknown): void => {
        const absent = ["ENOENT", "ECONNREFUSED"].includes(digText(error, "code") ?? "")
        const cause = absent ? "no daemon listens there" : digText(error, "message")
        resume(new DaemonUnreachable({ absent, message: `cannot reach ${path}: ${cause}` }))
      }
      try {
        if (statSync(path).uid !== process.getuid?.()) return fail({ message: "it belongs to another user" })
        const socket = connect(path, () => resume(Effect.succeed(socket))).on("error", fail)
      } catch (error) {
        fail(error)
      }
    }),
    (socket) => Effect.sync(() => socket.destroy()),
  )

export const connectDaemon: DaemonSocket["Type"]["connect"] = (path) =>
  Effect.map(connectSocket(path), (socket) => lineChannel(socket, socket))

export const layer: Layer.Layer<DaemonSocket> = Layer.succeed(DaemonSocket, { connect: connectDaemon })
