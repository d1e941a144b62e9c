import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { v7 as uuid } from "uuid"
import { nextToRun, type Submission } from "../../domain/activity.ts"
import type { Actor } from "../../domain/actor.ts"
import { requireUnfrozen } from "../../domain/chatState.ts"
import { type ChatError, storageFailed } from "../../domain/errors.ts"
import { mux } from "../../domain/events.ts"
import { editRecords, enqueue, withdraw } from "../../domain/queue.ts"
import { holdQueue } from "../../domain/recovery.ts"
import { toWire } from "../../rpc/wire/refusals.ts"
import type { Agents } from "../../services/Agents.ts"
import type { Capsules } from "../../services/Capsules.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import type { Feed } from "../../services/Feed.ts"
import type { Permissions } from "../../services/Permissions.ts"
import type { Profile } from "../../services/Profile.ts"
import type { Trust } from "../../services/Trust.ts"
import { type PromptRequest, type Ticket, Turns } from "../../services/Turns.ts"
import { makeAdmit } from "./admission.ts"
import { pastOutcome } from "./history.ts"
import { Lane, withdrawn } from "./lane.ts"
import { type Attempt, makeRunner } from "./runner.ts"

type Service = Turns["Type"]

const runnable = (chat: Chat): Submission | undefined =>
  Either.isRight(requireUnfrozen(chat.state())) ? nextToRun(chat.state()) : undefined

const make = Effect.gen(function* () {
  const chats = yield* Chats
  const admit = yield* makeAdmit
  const runTurn = yield* makeRunner(admit)
  const fork = yield* FiberSet.makeRuntime()
  const lanes = new WeakMap<Chat, Lane>()

  function laneOf(chat: Chat): Lane {
    const lane = lanes.get(chat) ?? new Lane()
    lanes.set(chat, lane)
    return lane
  }

  /** A prompt that may not run is refused for good. One that cannot run just now is held, with all behind it. */
  const setAside = Effect.fnUntraced(
    function* (chat: Chat, item: Submission, error: ChatError) {
      if (error._tag === "ChatFrozen") return
      const { message, data } = toWire(error)
      const isRefusal = error._tag === "RemoteRefused" || error._tag === "TrustRequired"
      const { promptId, turnId, client } = item
      const records = yield* chat.transact((state) => {
        if (!isRefusal) return Effect.succeed(holdQueue(state, { turnId, error: error.message, data }))
        const refusal = mux("prompt_refused", { promptId, turnId, client, error: message, data })
        return Effect.succeed(nextToRun(state) === item ? [refusal] : [])
      })
      if (isRefusal && records.length > 0) laneOf(chat).settle(item, Exit.fail(error), false)
    },
    Effect.catchAll(({ message }) => Effect.zipRight(Effect.logWarning(message), Effect.sleep("1 second"))),
  )

  /** Runs `first`, which is not in the queue, and then the queue. */
  function drive(chat: Chat, first?: Attempt & { readonly onRefused: (error: ChatError) => void }): void {
    const lane = laneOf(chat)
    const attempt = (next: Attempt): Effect.Effect<void, ChatError> => {
      lane.current = { promptId: next.item.promptId, cancelled: Effect.unsafeMakeLatch(false) }
      return Effect.catchAllDefect(runTurn(chat, lane, next), (defect) =>
        Effect.zipRight(Effect.logError(defect), storageFailed({ message: "Internal error. See the daemon's log." })),
      )
    }
    lane.isBusy = true
    lane.idle.unsafeClose()
    const firstTurn = first && Effect.catchAll(attempt(first), (error) => Effect.sync(() => first.onRefused(error)))
    const turns = Effect.gen(function* () {
      if (firstTurn !== undefined) yield* firstTurn
      for (let item = runnable(chat); item !== undefined; item = runnable(chat)) {
        const next = item
        const queued = attempt({ item: next, isQueued: true, onRecorded: () => {} })
        yield* Effect.catchAll(queued, (error) => setAside(chat, next, error))
      }
      lane.current = undefined
      lane.isBusy = false
      lane.idle.unsafeOpen()
    })
    fork(turns)
  }

  const isBusy: Service["isBusy"] = (chat) => lanes.get(chat)?.isBusy ?? false
  const wake: Service["wake"] = (chat) => {
    if (!isBusy(chat) && runnable(chat) !== undefined) drive(chat)
  }

  yield* chats.listen((chat, records) => {
    if (records.some(({ dir, kind }) => dir === "mux" && kind === "transferred")) {
      // A commit withdraws the queue in the same write.
      for (const { msg } of records.filter(({ kind }) => kind === "queue_removed")) {
        const item = { promptId: String(msg.promptId), turnId: String(msg.turnId) }
        laneOf(chat).settle(item, Exit.succeed(withdrawn(item)), true)
      }
    }
    if (records.length > 0) wake(chat)
  })
  fork(Effect.map(chats.all, (all) => all.forEach(wake)))

  const earlier = Effect.fnUntraced(function* (chat: Chat, promptId: string, searchLog: boolean) {
    const { queue, turn, file } = chat.state()
    const place = queue.findIndex((item) => item.promptId === promptId)
    const pending = queue[place] ?? (turn?.promptId === promptId ? turn : undefined)
    if (pending !== undefined) return laneOf(chat).ticketFor(pending, place === -1 ? undefined : place + 1)
    const past = searchLog || file.recentPromptIds?.includes(promptId) ? yield* pastOutcome(chat, promptId) : undefined
    if (past === undefined) return undefined
    return { promptId, turnId: past._meta.acpmux.turnId, position: undefined, outcome: Effect.succeed(past) }
  })

  const accept = Effect.fnUntraced(function* (chat: Chat, request: PromptRequest, promptId: string, actor: Actor) {
    const lane = laneOf(chat)
    const known = yield* earlier(chat, promptId, request.resend === true)
    if (known !== undefined) {
      lane.tickets.delete(promptId)
      return { ...known, duplicate: true }
    }
    const { control, trustGate, label: client } = actor
    const item: Submission = { promptId, turnId: uuid(), client, prompt: request.prompt, control, trustGate }
    yield* admit(chat, actor)
    const ticket = lane.ticketFor(item)
    const recording: Effect.Effect<number | undefined, ChatError> = Effect.suspend(() =>
      lane.isBusy || runnable(chat) !== undefined
        ? chat
            .transact((state) => Either.zipWith(requireUnfrozen(state), enqueue(state, item), (_, entry) => [entry]))
            .pipe(Effect.map(([record]) => Number(record?.msg.position)))
        : Effect.async<undefined, ChatError>((resume) =>
            drive(chat, {
              item,
              isQueued: false,
              onRecorded: () => resume(Effect.succeed(undefined)),
              onRefused: (error) => resume(Effect.fail(error)),
            }),
          ),
    )
    const forget = (error: ChatError) => Effect.sync(() => lane.settle(item, Exit.fail(error), false))
    return { ...ticket, position: yield* Effect.tapError(recording, forget) }
  })

  const submit: Service["submit"] = (chat, request, actor) =>
    Effect.suspend(() => {
      const { tickets } = laneOf(chat)
      const promptId = request.promptId ?? uuid()
      const first = tickets.get(promptId)
      if (first !== undefined) return Effect.map(Deferred.await(first), (ticket) => ({ ...ticket, duplicate: true }))
      const ticket = Deferred.unsafeMake<Ticket, ChatError>(FiberId.none)
      tickets.set(promptId, ticket)
      // In the daemon's own fiber: a client that leaves does not take its prompt along.
      const accepting = Effect.onError(accept(chat, request, promptId, actor), () =>
        Effect.sync(() => tickets.delete(promptId)),
      )
      fork(Effect.intoDeferred(accepting, ticket))
      return Deferred.await(ticket)
    })

  const cancel: Service["cancel"] = (chat) => Effect.sync(() => lanes.get(chat)?.current?.cancelled.unsafeOpen())

  return Turns.of({
    submit,
    turnIdOf: (chat, promptId) => Effect.map(earlier(chat, promptId, true), (known) => known?.turnId),
    cancel,
    isBusy,
    awaitIdle: (chat) => Effect.suspend(() => lanes.get(chat)?.idle.await ?? Effect.void),
    wake,
    editQueue: Effect.fnUntraced(function* (chat, edit, actor) {
      const ahead = laneOf(chat).current
      const records = yield* chat.transact((state) =>
        Effect.zipRight(admit(chat, actor), editRecords(state, edit, actor)),
      )
      if (records.length === 0) return { ok: false }
      if (edit.op !== "send_now" && edit.op !== "interrupt") return { ok: true }
      if (edit.op === "send_now" || ahead === undefined || ahead.promptId !== chat.state().turn?.promptId) {
        return { ok: true, sent: "next" }
      }
      ahead.cancelled.unsafeOpen()
      return { ok: true, sent: "interrupt" }
    }),
    removeQueued: Effect.fnUntraced(function* (chat, promptId) {
      let item: Submission | undefined
      yield* chat.transact((state) => {
        item = state.queue.find((each) => each.promptId === promptId)
        return Effect.as(requireUnfrozen(state), item === undefined ? [] : [withdraw(item, state.queue.length - 1)])
      })
      if (item !== undefined) laneOf(chat).settle(item, Exit.succeed(withdrawn(item)), true)
      return item !== undefined
    }, Effect.uninterruptible),
  })
})

export const layer: Layer.Layer<Turns, never, Chats | Agents | Capsules | Permissions | Feed | Profile | Trust> =
  Layer.scoped(Turns, make)
