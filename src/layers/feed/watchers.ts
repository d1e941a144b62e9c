// Clients that follow the list of chats.
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { Logged } from "../../domain/events.ts"
import { limits } from "../../domain/limits.ts"
import type { Summary } from "../../domain/summary.ts"
import { notification } from "../../rpc/wire/peer.ts"
import type { Connection } from "../../services/Caller.ts"
import type { Chat } from "../../services/Chats.ts"
import type { Feed } from "../../services/Feed.ts"
import { changeKindOf, pendingFrame } from "./frames.ts"

interface Watchers {
  readonly watch: Feed["Type"]["watch"]
  readonly announce: (chat: Chat, kind: string) => void
  readonly onRecords: (chat: Chat, records: ReadonlyArray<Logged>) => void
}

export const isBehind = ({ channel }: Connection): boolean => channel.unsentBytes() > limits.unsentBytes

export function makeWatchers(summary: (chat: Chat) => Summary, fork: (task: Effect.Effect<void>) => unknown): Watchers {
  /** While a watcher is behind, only the latest change of each chat is kept for it. */
  const watchers = new Map<Connection, { dropped: number; readonly missed: Map<Chat, string> }>()
  const known = new WeakSet<Connection>()

  function changed(chat: Chat, recordKind: string, seq?: number): string {
    const session = summary(chat)
    const kind = changeKindOf(recordKind)
    const params = { sessionId: chat.id, kind, recordKind, seq: seq ?? session.lastSeq, session }
    return notification("_acpmux/session_changed", params)
  }

  function broadcast(chat: Chat, kind: string, frames: () => Array<string>): void {
    let made: Array<string> | undefined
    for (const [connection, lag] of watchers) {
      if (lag.dropped === 0 && !isBehind(connection)) {
        made ??= frames()
        connection.channel.send(made)
        continue
      }
      lag.missed.set(chat, kind)
      if (lag.dropped++ > 0) continue
      fork(
        Effect.map(connection.channel.drained, () => {
          connection.notify("_acpmux/lagged", { dropped: lag.dropped })
          connection.channel.send([...lag.missed].map(([each, lastKind]) => changed(each, lastKind)))
          lag.dropped = 0
          lag.missed.clear()
        }),
      )
    }
  }

  return {
    watch: (connection, enabled) =>
      Effect.suspend(() => {
        if (!enabled) watchers.delete(connection)
        else if (!watchers.has(connection)) watchers.set(connection, { dropped: 0, missed: new Map() })
        if (known.has(connection)) return Effect.void
        known.add(connection)
        return Scope.addFinalizer(
          connection.scope,
          Effect.sync(() => watchers.delete(connection)),
        )
      }),
    announce: (chat, kind) => broadcast(chat, kind, () => [changed(chat, kind)]),
    onRecords(chat, records) {
      if (watchers.size === 0) return
      for (const record of records.filter(({ dir, kind }) => dir === "mux" && kind !== "created")) {
        broadcast(chat, record.kind, () => [
          changed(chat, record.kind, record.seq),
          ...(record.kind === "permission_request" ? [pendingFrame(chat.id, record, "watch")] : []),
        ])
      }
    },
  }
}
