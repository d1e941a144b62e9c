// The helper process. Its stdin configures it and does nothing else: it carries no consent and runs no tool.
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { AbsolutePath, Configure, helperProtocol, type PeerRefused, Secret } from "../../../domain/helperProtocol.ts"
import type { JsonObject } from "../../../domain/json.ts"
import { decode } from "../../../domain/decode.ts"
import { lineChannel } from "../../../rpc/wire/channel.ts"
import type { Channel } from "../../../services/Channel.ts"
import { ConsentHost } from "../../../services/ConsentHost.ts"
import { Driver } from "../../../services/Driver.ts"
import { listenSocket } from "../../system/listen.ts"
import { type JsonLines, jsonLines } from "../jsonLines.ts"
import { isAlive, type Pinned, pin } from "../pinned.ts"
import { admitBridge, admitHost } from "./admission.ts"
import { makeHostLink } from "./ConsentHost.ts"
import { makeDriver } from "./Driver.ts"
import { makeGate } from "./gate.ts"
import { serveBridge } from "./serveBridge.ts"

const HostSocket = Schema.Struct({ host_socket: AbsolutePath, host_secret: Secret })

const lingerAfterRefusal = "2 seconds"

const listenFor = <R>(path: string, serve: (socket: Socket, lines: JsonLines) => Effect.Effect<void, PeerRefused, R>) =>
  listenSocket(path, (socket) => {
    const lines = jsonLines(lineChannel(socket, socket))
    return Effect.catchTag(serve(socket, lines), "PeerRefused", ({ reason }) => {
      lines.send({ ok: false, error: "refused", reason })
      // A peer whose hello meets a closed socket gets a write error in place of the reason.
      return Effect.zipRight(
        lines.channel.finish,
        Effect.asVoid(Effect.timeoutOption(lines.channel.closed, lingerAfterRefusal)),
      )
    })
  })

/** Serves until stdin ends. */
export const runHelper = (stdio: Channel) =>
  Effect.gen(function* () {
    const control = jsonLines(stdio)
    const launcher = pin(process.ppid)
    let daemons: ReadonlyArray<Pinned> = []
    let isConfigured = false

    const start = Effect.fnUntraced(function* (settings: Configure) {
      const host = yield* makeHostLink
      const driver = yield* makeDriver(settings.driver, (news) => control.send({ type: "driver", ...news }))
      const gate = yield* makeGate.pipe(
        Effect.provideService(Driver, driver),
        Effect.provideService(ConsentHost, host.service),
      )
      yield* listenFor(settings.socket, (socket, lines) =>
        Effect.flatMap(
          admitBridge(socket, lines, settings.chats_only || daemons.length > 0 ? daemons : undefined, settings.secret),
          (pid) => serveBridge(lines, gate, pid),
        ),
      ).pipe(Effect.provideService(ConsentHost, host.service))

      const wanted = Either.getOrUndefined(decode(HostSocket, settings))
      const hostSocket = wanted?.host_socket === settings.socket ? undefined : wanted
      if (hostSocket !== undefined) {
        yield* listenFor(hostSocket.host_socket, (socket, lines) =>
          Effect.andThen(admitHost(socket, lines, launcher, hostSocket.host_secret), () => {
            lines.send({ ok: true })
            return host.attach(lines)
          }),
        )
      }
      const { socket } = settings
      control.send({
        type: "ready",
        protocol: helperProtocol,
        pid: process.pid,
        socket,
        host_socket: hostSocket?.host_socket,
      })
      if (settings.driver !== undefined) yield* Effect.forkScoped(Effect.ignore(gate.inventory))
    })

    const configure = Effect.fnUntraced(function* (message: JsonObject) {
      if (isConfigured) return yield* Effect.fail("the helper is configured already")
      const settings = yield* decode(Configure, message)
      // One that fails half way leaves nothing listening.
      const scope = yield* Effect.acquireRelease(Scope.make(), Scope.close)
      yield* Scope.extend(start(settings), scope).pipe(
        Effect.onExit((exit) => (exit._tag === "Failure" ? Scope.close(scope, exit) : Effect.void)),
        Effect.mapError(({ message: cause }) => cause),
      )
      isConfigured = true
    })

    function register({ pid }: JsonObject): void {
      const daemon = typeof pid === "number" && Number.isInteger(pid) && pid > 1 ? pin(pid) : undefined
      const ok = daemon !== undefined && isAlive(daemon)
      if (ok) daemons = [...daemons.filter(isAlive), daemon]
      control.send({ type: "ack", of: "register_acpmux", ok })
    }

    const obey = Effect.fnUntraced(function* (message: JsonObject) {
      if (message.type === "configure") yield* configure(message)
      else if (message.type === "register_acpmux") register(message)
      else if (message.type !== "machine_consent") return yield* Effect.fail("unknown message type")
    })

    yield* control.next.pipe(
      Effect.flatMap((line) =>
        Effect.catchAll(Effect.flatMap(line, obey), (error) =>
          Effect.sync(() => control.send({ type: "error", error })),
        ),
      ),
      Effect.forever,
      Effect.ignore,
    )
  })
