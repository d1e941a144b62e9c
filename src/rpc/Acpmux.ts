// The typed client that other programs use.
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Mailbox from "effect/Mailbox"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { ChatError, CursorFuture } from "../domain/errors.ts"
import type { Event } from "../domain/events.ts"
import type { Channel } from "../services/Channel.ts"
import type { DaemonUnreachable } from "../services/DaemonSocket.ts"
import { LocalApi } from "./Api.ts"
import { eachPage } from "./history.ts"
import type { notifications, SessionChanged } from "./notifications.ts"
import { type CallError, type Caller, makeClient } from "./wire/call.ts"
import { connectionLost } from "./wire/channel.ts"

type Call = Caller<RpcGroup.Rpcs<typeof LocalApi>>
export type StreamError = ChatError | CursorFuture | CallError | DaemonUnreachable

export interface FollowOptions {
  /** Start after this record. By default only new records come. */
  readonly afterSeq?: number
  /** Kinds of record, or the categories `transcript`, `mux`, `wire` and `all`. */
  readonly kinds?: ReadonlyArray<string>
}

export class Acpmux extends Context.Tag("acpmux/Acpmux")<
  Acpmux,
  {
    /** Any method of the daemon, by its name on the wire. */
    readonly call: Call
    /** A chat's records, in order and with no gap, however slowly they are read. */
    readonly follow: (sessionId: string, options?: FollowOptions) => Stream.Stream<Event, StreamError>
    /** Changes to any chat. A slow reader gets the latest of each chat. */
    readonly changes: Stream.Stream<SessionChanged, StreamError>
  }
>() {}

type Notifications = typeof notifications

export const makeAcpmux = Effect.fnUntraced(function* (
  connect: Effect.Effect<Channel, DaemonUnreachable, Scope.Scope>,
) {
  const { call } = yield* Effect.flatMap(connect, (channel) => makeClient(LocalApi, channel))

  /** Each stream has its own connection, so that a reader who pauses holds up no call. */
  const subscribe = <Method extends keyof Notifications>(method: Method) =>
    Effect.gen(function* () {
      type Batch = ReadonlyArray<Notifications[Method]["Type"]>
      const batches = yield* Mailbox.make<Batch, StreamError>(4)
      const client = yield* makeClient(LocalApi, yield* connect, (batch) =>
        batches.offer(batch.filter((each) => each.method === method).map(({ params }) => params) as Batch),
      )
      yield* Effect.forkScoped(Effect.zipRight(client.disconnected, batches.fail(connectionLost())))
      return { call: client.call, live: Stream.flattenIterables(Mailbox.toStream(batches)) }
    })

  const follow = Effect.fnUntraced(function* (key: string, { afterSeq, kinds }: FollowOptions = {}) {
    const own = yield* subscribe("_acpmux/event")
    const { session, lastSeq } = yield* own.call("_acpmux/attach", {
      sessionId: key,
      kinds,
      limit: 0,
      eventStream: true,
    })
    const pages = yield* Mailbox.make<ReadonlyArray<Event>, StreamError>(1)
    const range = { sessionId: session.sessionId, kinds, afterSeq: afterSeq ?? lastSeq, lastSeq }
    yield* Effect.forkScoped(
      Mailbox.into(
        eachPage(call, range, (page) => pages.offer(page)),
        pages,
      ),
    )
    return Stream.concat(Stream.flattenIterables(Mailbox.toStream(pages)), own.live)
  }, Stream.unwrapScoped)

  const changes = subscribe("_acpmux/session_changed").pipe(
    Effect.flatMap((own) => Effect.as(own.call("_acpmux/watch", {}), own.live)),
    Stream.unwrapScoped,
  )

  return Acpmux.of({ call, follow, changes })
})
