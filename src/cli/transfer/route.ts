// The ends of a move, for each kind of destination.
import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import type { Wishes } from "../../domain/move.ts"
import { shellQuote } from "../../domain/text.ts"
import { connectDaemon } from "../../layers/DaemonSocket.ts"
import { canonical } from "../../layers/mover/paths.ts"
import { socketTarget } from "../../layers/mover/socketTarget.ts"
import { localSource } from "../../layers/mover/source.ts"
import { localTarget } from "../../layers/mover/target.ts"
import { type Connection, remoteAcpmux } from "../../layers/ssh/connect.ts"
import { remoteEnds } from "../../layers/ssh/remote.ts"
import { TransferApi } from "../../rpc/TransferApi.ts"
import { makeClient } from "../../rpc/wire/call.ts"
import type { MoveSource, MoveTarget } from "../../services/Mover.ts"
import { checkedDaemonClient } from "../support/checkedDaemon.ts"
import type { Destination } from "./report.ts"

interface Route extends Destination {
  readonly source: MoveSource["Type"]
  readonly target: MoveTarget["Type"]
  readonly wishes: Wishes
}

export const ownDaemon = Effect.map(
  Effect.suspend(() => checkedDaemonClient(TransferApi)),
  ({ call }) => call,
)

export const toSocket = Effect.fnUntraced(function* (path: string, { cwd, roots, ...rest }: Wishes) {
  const socket = yield* canonical(resolve(path))
  const { call } = yield* makeClient(TransferApi, yield* connectDaemon(socket))
  return {
    source: yield* localSource(yield* ownDaemon),
    target: socketTarget(call, socket),
    wishes: { ...rest, cwd: cwd && resolve(cwd), roots: roots.map((root) => resolve(root)) },
    label: socket,
    command: (words) => `ACPMUX_SOCKET=${shellQuote(socket)} acpmux ${words}`,
  } satisfies Route
})

export const toHost = Effect.fnUntraced(function* (connection: Connection, wishes: Wishes) {
  const { target } = yield* remoteEnds(connection)
  const { host, configFile, program } = connection.login
  const ssh = ["ssh", "-t", ...(configFile === undefined ? [] : ["-F", configFile]), host].map(shellQuote).join(" ")
  const command = (words: string): string => {
    const line = `${remoteAcpmux(program)} ${words}`
    return `${ssh} ${/^[\w ./-]+$/.test(line) ? line : shellQuote(line)}`
  }
  return { source: yield* localSource(yield* ownDaemon), target, wishes, label: host, command } satisfies Route
})

export const fromHost = Effect.fnUntraced(function* (connection: Connection, wishes: Wishes, expected?: string) {
  const { source } = yield* remoteEnds(connection)
  const sender = { kind: "fetched", host: connection.login.host, cwd: process.cwd() } as const
  const target = yield* localTarget(yield* ownDaemon, sender, expected)
  return {
    source,
    target,
    wishes,
    label: "this machine",
    command: (words) => `acpmux ${words}`,
  } satisfies Route
})
