// The host's connection to its own daemon, kept up across restarts.
import { readFileSync, statSync } from "node:fs"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import type * as Scope from "effect/Scope"
import { isSurface, type Surface } from "../../../domain/consent.ts"
import { dig } from "../../../domain/json.ts"
import { ConsentApi, consentChanged } from "../../../rpc/ConsentApi.ts"
import { type Client, makeClient } from "../../../rpc/wire/call.ts"
import { lineChannel } from "../../../rpc/wire/channel.ts"
import type { Call } from "../../../rpc/wire/peer.ts"
import type { Channel } from "../../../services/Channel.ts"
import { type Home, lockPath } from "../../../services/Home.ts"
import { connectSocket } from "../../DaemonSocket.ts"
import { isLinux } from "../../system/libc.ts"
import { inspectPeer } from "../../system/socketPeer.ts"

export class HostFailed extends Data.TaggedError("HostFailed")<{ readonly message: string }> {}

export const hostFailed = ({ message }: { readonly message: string }): HostFailed => new HostFailed({ message })

type DialDaemon = Effect.Effect<{ readonly channel: Channel; readonly pid: number }, HostFailed, Scope.Scope>

function holdsLock(pid: number, path: string): boolean {
  const held = new RegExp(
    `^\\d+: FLOCK +ADVISORY +WRITE +${pid} +\\w+:\\w+:${statSync(path, { bigint: true }).ino} `,
    "m",
  )
  return held.test(readFileSync("/proc/locks", "latin1"))
}

/** A program that has only taken over the socket's path does not hold the home's lock. */
export const dialOwnDaemon = (home: Home["Type"]): DialDaemon =>
  Effect.gen(function* () {
    const socket = yield* Effect.mapError(connectSocket(home.socket), hostFailed)
    const pid = inspectPeer(socket, (peer) =>
      peer.uid === process.getuid?.() && (!isLinux || holdsLock(peer.pid, lockPath(home))) ? peer.pid : undefined,
    )
    if (pid === undefined) {
      return yield* new HostFailed({
        message: `the program that serves ${home.socket} is not the daemon of ${home.directory}`,
      })
    }
    return { channel: lineChannel(socket, socket), pid }
  })

type Daemon = Client<RpcGroup.Rpcs<typeof ConsentApi>> & { readonly pid: number }

export interface DaemonLink {
  readonly now: () => Daemon | undefined
  /** Waits until there is a daemon. */
  readonly next: Effect.Effect<Daemon>
}

const reconnectEvery = "200 millis"

/** Fails if the first connection does. `onChange` also hears of each connection, and of each loss as a withdrawal. */
export const keepDaemon = (
  dial: DialDaemon,
  onChange: (withdrawn: ReadonlyArray<Surface>) => void,
): Effect.Effect<DaemonLink, HostFailed, Scope.Scope> =>
  Effect.gen(function* () {
    const connected = Effect.unsafeMakeLatch(false)
    let daemon: Daemon | undefined

    function hear({ method, params }: Call): void {
      const withdrawn = dig(params, "withdrawn")
      if (method === consentChanged && Array.isArray(withdrawn)) onChange(withdrawn.filter(isSurface))
    }

    const session = Effect.gen(function* () {
      const { channel, pid } = yield* dial
      const client = yield* makeClient(ConsentApi, channel, (batch) => Effect.sync(() => batch.forEach(hear)))
      yield* Effect.mapError(client.call("_acpmux/machine_host", {}), hostFailed)
      daemon = { ...client, pid }
      onChange([])
      yield* connected.open
      yield* client.disconnected
      daemon = undefined
      yield* connected.close
      onChange(["screen"])
    }).pipe(Effect.scoped)

    const again = Effect.forever(Effect.delay(Effect.ignore(session), reconnectEvery))
    const keeper = yield* Effect.forkScoped(Effect.zipRight(session, again))
    yield* Effect.raceFirst(connected.await, Effect.flatten(keeper.await))

    const next: DaemonLink["next"] = Effect.suspend(() =>
      daemon === undefined ? Effect.zipRight(connected.await, next) : Effect.succeed(daemon),
    )
    return { now: () => daemon, next }
  })
