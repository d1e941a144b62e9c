import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { lastSeqOf } from "../../domain/chatState.ts"
import type { StorageFailed } from "../../domain/errors.ts"
import { summarize, withDetail } from "../../harness/summarize.ts"
import type { Connection } from "../../services/Caller.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { Feed, type Interest } from "../../services/Feed.ts"
import { Profile } from "../../services/Profile.ts"
import { type Framer, liveFramer, replayFramer } from "./frames.ts"
import { isBehind, makeWatchers } from "./watchers.ts"

type Service = Feed["Type"]

interface Follower {
  readonly interest: Interest
  /** Equal for followers that are sent the same frames of what the agent says. */
  readonly view: string
  readonly frame: Framer
  /** Closed while it is being caught up from the log. */
  readonly live: Effect.Latch
  isLive: boolean
}

interface Audience {
  readonly followers: Map<Connection, Follower>
  readonly acpVisitors: Set<(connection: Connection) => void>
}

const make = Effect.gen(function* () {
  const profile = yield* Profile
  const clock = yield* Effect.clock
  const fork = yield* FiberSet.makeRuntime()
  const audiences = new WeakMap<Chat, Audience>()
  const ownPrompts = new WeakMap<Connection, Set<unknown>>()
  const followed = new WeakMap<Connection, Set<Chat>>()

  function audienceOf(chat: Chat): Audience {
    const audience = audiences.get(chat) ?? { followers: new Map(), acpVisitors: new Set() }
    audiences.set(chat, audience)
    return audience
  }
  function promptsOf(connection: Connection): Set<unknown> {
    const prompts = ownPrompts.get(connection) ?? new Set()
    ownPrompts.set(connection, prompts)
    return prompts
  }
  const followerOf = (chat: Chat, connection: Connection): Follower | undefined =>
    audiences.get(chat)?.followers.get(connection)
  const attachedCount: Service["attachedCount"] = (chat) => audiences.get(chat)?.followers.size ?? 0
  const summary: Service["summary"] = (chat) =>
    summarize(profile.lastGood(), chat.state(), attachedCount(chat), clock.unsafeCurrentTimeMillis())
  const watchers = makeWatchers(summary, fork)

  /** Sends part of the log at the pace at which the client reads. */
  const sendLog = (
    chat: Chat,
    { channel }: Connection,
    frame: Framer,
    [afterSeq, lastSeq]: readonly [number, number],
    isWanted: () => boolean = () => true,
  ): Effect.Effect<void, StorageFailed> =>
    Stream.chunks(chat.read({ afterSeq, beforeSeq: lastSeq + 1 })).pipe(
      // Not `runForEachWhile`, which keeps every block until the stream ends.
      Stream.takeUntilEffect((records) =>
        Effect.suspend(() => {
          if (!isWanted()) return Effect.succeed(true)
          channel.send(frame(records))
          return Effect.as(channel.drained, false)
        }),
      ),
      Stream.runDrain,
    )

  function catchUp(chat: Chat, connection: Connection, follower: Follower, afterSeq: number, hasLagged: boolean): void {
    const isFollowing = (): boolean => followerOf(chat, connection) === follower
    const lagged = (from: number): void =>
      connection.notify("_acpmux/lagged", { dropped: lastSeqOf(chat.state()) - from, sessionId: chat.id })
    follower.isLive = false
    follower.live.unsafeClose()
    const task = Effect.gen(function* () {
      if (hasLagged) yield* Effect.map(connection.channel.drained, () => lagged(afterSeq))
      for (let sent = afterSeq; sent < lastSeqOf(chat.state()) && isFollowing();) {
        const range = [sent, lastSeqOf(chat.state())] as const
        yield* Effect.catchAll(sendLog(chat, connection, follower.frame, range, isFollowing), () =>
          Effect.sync(() => lagged(range[0])),
        )
        sent = range[1]
      }
      // In the same step as the last look at the log, so that no record falls between.
      follower.isLive = true
      follower.live.unsafeOpen()
    })
    fork(task)
  }

  const detach: Service["detach"] = (chat, connection) => {
    const follower = followerOf(chat, connection)
    audiences.get(chat)?.followers.delete(connection)
    followed.get(connection)?.delete(chat)
    follower?.live.unsafeOpen()
  }

  const attach: Service["attach"] = (chat, connection, interest, afterSeq) =>
    Effect.suspend(() => {
      const wasAcp = followerOf(chat, connection)?.interest.style === "acp"
      detach(chat, connection)
      const { followers, acpVisitors } = audienceOf(chat)
      const view = interest.style === "events" || interest.kinds !== undefined ? JSON.stringify(interest) : ""
      const live = Effect.unsafeMakeLatch(true)
      const follower = {
        interest,
        view,
        frame: liveFramer(chat.id, interest, promptsOf(connection)),
        live,
        isLive: true,
      }
      followers.set(connection, follower)
      if (afterSeq < lastSeqOf(chat.state())) catchUp(chat, connection, follower, afterSeq, false)
      if (interest.style === "acp" && !wasAcp) for (const visit of acpVisitors) visit(connection)

      if (followed.get(connection)?.add(chat) !== undefined) return Effect.void
      const chats = new Set([chat])
      followed.set(connection, chats)
      const leave = Effect.sync(() => {
        for (const each of chats) detach(each, connection)
      })
      return Scope.addFinalizer(connection.scope, leave)
    })

  yield* (yield* Chats).listen((chat, records) => {
    const [first] = records
    if (first === undefined) return watchers.announce(chat, "created")
    const isAllTheAgents = records.every(({ dir }) => dir !== "mux")
    const framesByView = new Map<string, Array<string>>()
    for (const [connection, follower] of audiences.get(chat)?.followers ?? []) {
      if (!follower.isLive) continue
      if (isBehind(connection)) {
        catchUp(chat, connection, follower, first.seq - 1, true)
        continue
      }
      const isShared = isAllTheAgents || follower.interest.style !== "acp"
      const frames = (isShared ? framesByView.get(follower.view) : undefined) ?? follower.frame(records)
      if (isShared) framesByView.set(follower.view, frames)
      connection.channel.send(frames)
    }
    watchers.onRecords(chat, records)
  })

  return Feed.of({
    summary,
    detail: (chat) => withDetail(summary(chat), chat.state()),
    attach,
    join: (chat, connection) =>
      Effect.suspend(() =>
        followerOf(chat, connection)
          ? Effect.void
          : attach(chat, connection, { style: "acp" }, lastSeqOf(chat.state())),
      ),
    sending: (connection, promptId) =>
      Effect.acquireRelease(
        Effect.sync(() => promptsOf(connection).add(promptId)),
        (prompts) => Effect.sync(() => prompts.delete(promptId)),
      ),
    sendCommands: (chat, connection) =>
      chat.read({ newestFirst: true, kinds: ({ kind }) => kind === "available_commands_update" }).pipe(
        Stream.take(1),
        Stream.runCollect,
        Effect.map((records) => connection.channel.send(followerOf(chat, connection)?.frame(records) ?? [])),
        Effect.ignoreLogged,
      ),
    replay: Effect.fnUntraced(function* (chat, connection) {
      detach(chat, connection)
      const lastSeq = lastSeqOf(chat.state())
      yield* sendLog(chat, connection, replayFramer(chat.id), [0, lastSeq])
      yield* attach(chat, connection, { style: "acp" }, lastSeq)
    }),
    detach,
    watch: watchers.watch,
    caughtUp: (chat, connection) => Effect.suspend(() => followerOf(chat, connection)?.live.await ?? Effect.void),
    attachedCount,
    eachAcpClient(chat, visit) {
      const { followers, acpVisitors } = audienceOf(chat)
      acpVisitors.add(visit)
      for (const [connection, { interest }] of followers) if (interest.style === "acp") visit(connection)
      return () => acpVisitors.delete(visit)
    },
    announcePurge(chat) {
      watchers.announce(chat, "purged")
      for (const connection of audienceOf(chat).followers.keys()) detach(chat, connection)
    },
  })
})

export const layer: Layer.Layer<Feed, never, Chats | Profile> = Layer.scoped(Feed, make)
