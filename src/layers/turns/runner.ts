// One turn: start the agent, record the prompt, only then send it, and record how it ended.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import { textBlock } from "../../domain/content.ts"
import { nextToRun, type Submission, type Turn } from "../../domain/activity.ts"
import type { AgentFailed, StorageFailed } from "../../domain/errors.ts"
import { mux } from "../../domain/events.ts"
import { digText, isObject, type JsonObject } from "../../domain/json.ts"
import { enqueue, openTurn, withdraw } from "../../domain/queue.ts"
import { endTurn } from "../../domain/recovery.ts"
import type { PromptResult } from "../../domain/turn.ts"
import { guardedFamily } from "../../harness/profiles.ts"
import { inertText } from "../../harness/registry.ts"
import { type Agent, Agents } from "../../services/Agents.ts"
import { Capsules } from "../../services/Capsules.ts"
import type { Chat } from "../../services/Chats.ts"
import { Feed } from "../../services/Feed.ts"
import { Permissions } from "../../services/Permissions.ts"
import { Profile } from "../../services/Profile.ts"
import type { Admit } from "./admission.ts"
import { type Lane, withdrawn } from "./lane.ts"

export interface Attempt {
  readonly item: Submission
  readonly isQueued: boolean
  readonly onRecorded: () => void
}

type Ending = Either.Either<JsonObject, AgentFailed | StorageFailed>

function resultFields(ending: Ending) {
  if (Either.isLeft(ending)) {
    const { message, code, reason } = ending.left
    return { status: "failed", error: message, errorText: message, code, detail: reason } as const
  }
  const stopReason = digText(ending.right, "stopReason") ?? "end_turn"
  return { status: stopReason === "cancelled" ? "cancelled" : "completed", stopReason } as const
}

const replyFor = (answer: JsonObject, { promptId, turnId, turnSeq }: Turn): PromptResult => ({
  ...answer,
  stopReason: digText(answer, "stopReason") ?? "end_turn",
  _meta: { ...(isObject(answer._meta) ? answer._meta : {}), acpmux: { promptId, turnId, turnSeq } },
})

export const makeRunner = Effect.fnUntraced(function* (admit: Admit) {
  const agents = yield* Agents
  const capsules = yield* Capsules
  const permissions = yield* Permissions
  const feed = yield* Feed
  const profile = yield* Profile

  const prepare = Effect.fnUntraced(function* (chat: Chat, item: Submission) {
    yield* admit(chat, item)
    if (chat.state().file.status === "closed") yield* chat.note([mux("reopened")])
    const agent = yield* agents.use(chat)
    const { agentIsBlank, turnCount = 0 } = chat.state().file
    if (agentIsBlank !== true || turnCount === 0) return { agent, priming: [] }
    const family = guardedFamily(profile.lastGood(), chat.state().file)
    return { agent, priming: [textBlock(inertText(family, (yield* capsules.build(chat, "priming")).text))] }
  })

  /** Never finishes by itself: the agent's answer ends the turn. One that ignores the cancel is stopped. */
  const enforceCancel = (chat: Chat, agent: Agent, onStop: () => void): Effect.Effect<never> =>
    agent.cancel.pipe(
      Effect.zipRight(Effect.ignoreLogged(permissions.cancelAll(chat))),
      Effect.zipRight(Effect.sleep("10 seconds")),
      Effect.andThen(onStop),
      Effect.zipRight(agents.stop(chat)),
      Effect.zipRight(Effect.never),
    )

  const finish = Effect.fnUntraced(function* (chat: Chat, lane: Lane, turn: Turn, ending: Ending) {
    const record = chat.transact((state) =>
      Effect.succeed(endTurn(state, turn, { ...resultFields(ending), unread: feed.attachedCount(chat) === 0 })),
    )
    const recorded = yield* Effect.either(Effect.retry(record, { times: 1 }))
    if (Either.isRight(recorded)) {
      return lane.settle(turn, Exit.fromEither(Either.map(ending, (answer) => replyFor(answer, turn))), true)
    }
    lane.settle(turn, Exit.fail(recorded.left), false)
    // The turn stays open, and the queue waits, until the disk takes its result.
    yield* Effect.ignore(Effect.retry(record, Schedule.spaced("1 second")))
    lane.settle(turn, Exit.fromEither(Either.map(ending, (answer) => replyFor(answer, turn))), true)
  })

  /** Fails only before the prompt is recorded. */
  return Effect.fnUntraced(function* (chat: Chat, lane: Lane, { item, isQueued, onRecorded }: Attempt) {
    const cancelled = lane.current?.cancelled ?? Effect.unsafeMakeLatch(false)
    const ready = yield* Effect.raceFirst(Effect.as(cancelled.await, undefined), prepare(chat, item))
    const records = yield* chat.transact(
      Effect.fnUntraced(function* (state) {
        // It was edited, passed or removed while the agent started.
        if (isQueued && nextToRun(state) !== item) return []
        yield* admit(chat, item)
        if (ready !== undefined) return openTurn(state, item)
        const left = state.queue.length - (isQueued ? 1 : 0)
        return [...(isQueued ? [] : [yield* enqueue(state, item)]), withdraw(item, left)]
      }),
    )
    if (records.length === 0) return
    onRecorded()
    const { turn } = chat.state()
    if (ready === undefined || turn === null) return lane.settle(item, Exit.succeed(withdrawn(item)), true)

    let wasStopped = false
    const answer = yield* ready.agent.prompt([...ready.priming, ...item.prompt])
    const cancelling = Effect.zipRight(
      cancelled.await,
      enforceCancel(chat, ready.agent, () => (wasStopped = true)),
    )
    const ending = yield* Effect.either(Effect.raceFirst(answer, cancelling))
    if (Either.isLeft(ending) && ready.priming.length > 0 && chat.state().file.preview === undefined) {
      // The agent may not have kept the history that it was just told.
      yield* Effect.ignoreLogged(chat.amend(() => Effect.succeed({ agentIsBlank: true })))
    }
    yield* finish(chat, lane, turn, wasStopped ? Either.right({ stopReason: "cancelled" }) : ending)
  }, Effect.scoped)
})
