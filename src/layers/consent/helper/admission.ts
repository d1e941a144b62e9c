// Who may speak to the helper: first what the kernel says of the peer, and only then its secret.
import type { Socket } from "node:net"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { PeerRefused } from "../../../domain/helperProtocol.ts"
import { digText } from "../../../domain/json.ts"
import { isSecret } from "../../isSecret.ts"
import { descendsFrom } from "../../system/processTable.ts"
import { inspectPeer } from "../../system/socketPeer.ts"
import type { JsonLines } from "../jsonLines.ts"
import { isAlive, type Pinned } from "../pinned.ts"

const helloDeadline = "5 seconds"

const requireSecret = Effect.fnUntraced(function* (lines: JsonLines, secret: string) {
  const hello = yield* Effect.orElseSucceed(Effect.timeout(lines.next, helloDeadline), () => Either.left(""))
  const given = digText(Either.getOrUndefined(hello), "secret")
  if (given === undefined) return yield* new PeerRefused({ reason: "missing_secret" })
  if (!isSecret(given, secret)) return yield* new PeerRefused({ reason: "wrong_secret" })
})

/** Only the process that started the helper can be its host, and only with this launch's secret. */
export const admitHost = (
  socket: Socket,
  lines: JsonLines,
  launcher: Pinned,
  secret: string,
): Effect.Effect<void, PeerRefused> =>
  Effect.suspend(() => {
    const refusal = new PeerRefused({ reason: "host_unverified" })
    const isLauncher = inspectPeer(
      socket,
      ({ pid, uid }) => uid === process.getuid?.() && pid === launcher.pid && isAlive(launcher),
    )
    return isLauncher === true ? Effect.mapError(requireSecret(lines, secret), () => refusal) : refusal
  })

/** Gives the bridge's pid. With `daemons`, it must descend from one of them. */
export const admitBridge = Effect.fnUntraced(function* (
  socket: Socket,
  lines: JsonLines,
  daemons: ReadonlyArray<Pinned> | undefined,
  secret: string,
) {
  const peer = inspectPeer(socket, (found) => ({
    ...found,
    isInTree: daemons?.some((daemon) => descendsFrom(found.pid, daemon.pid) && isAlive(daemon)) ?? true,
  }))
  if (peer === undefined || peer.uid !== process.getuid?.()) return yield* new PeerRefused({ reason: "foreign_user" })
  if (!peer.isInTree) return yield* new PeerRefused({ reason: "outside_acpmux_tree" })
  yield* requireSecret(lines, secret)
  return peer.pid
})
