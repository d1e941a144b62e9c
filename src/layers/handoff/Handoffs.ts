import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { type Actor, requirePerson } from "../../domain/actor.ts"
import type { HandoffRefused, PrepareRequest } from "../../domain/handoff.ts"
import {
  applyEdit,
  type Edit,
  type HandoffRecord,
  readEdit,
  refusal,
  rememberDraft,
} from "../../domain/handoffRecord.ts"
import { resolveProfile } from "../../harness/profiles.ts"
import type { Agents } from "../../services/Agents.ts"
import type { Capsules } from "../../services/Capsules.ts"
import { Chats } from "../../services/Chats.ts"
import type { FileSystem } from "../../services/FileSystem.ts"
import { Git } from "../../services/Git.ts"
import { Handoffs } from "../../services/Handoffs.ts"
import type { Home } from "../../services/Home.ts"
import { Profile } from "../../services/Profile.ts"
import { Sessions } from "../../services/Sessions.ts"
import type { Trust } from "../../services/Trust.ts"
import { Turns } from "../../services/Turns.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { deliver, receiptOf } from "./deliver.ts"
import { fingerprintOf, prepareNew } from "./prepare.ts"
import { makeRecords } from "./records.ts"
import { present, sideOf, timestamp } from "./sides.ts"

type Needs = Chats | Profile | Sessions | Turns | Agents | Capsules | Trust

const make = Effect.gen(function* () {
  const chats = yield* Chats
  const profile = yield* Profile
  const sessions = yield* Sessions
  const turns = yield* Turns
  const git = yield* Git
  const records = yield* makeRecords
  const services = Context.omit(Scope.Scope)(yield* Effect.context<Needs | Scope.Scope>())
  const writes = yield* FiberSet.make()
  const lockKey = makeKeyedLock()
  const lockId = makeKeyedLock()

  /** In the daemon's own fiber, so that a client that leaves never stops a write halfway. */
  const toTheEnd = <A, E>(write: Effect.Effect<A, E, Needs>): Effect.Effect<A, E> =>
    Effect.flatMap(FiberSet.run(writes, Effect.provide(write, services)), Fiber.join)

  const refuse = (reason: HandoffRefused["reason"], message: string, record: HandoffRecord) =>
    Effect.flatMap(present(record), (handoff) => refusal(reason, message, handoff))

  const find = Effect.fnUntraced(function* (handoffId: string) {
    return (yield* records.read(handoffId)) ?? (yield* refusal("not_found", "there is no handoff with that id"))
  })

  const findUndiscarded = Effect.fnUntraced(function* (handoffId: string) {
    const record = yield* find(handoffId)
    return record.state === "discarded" ? yield* refuse("discarded", "this handoff was discarded", record) : record
  })

  const edited = Effect.fnUntraced(function* (record: HandoffRecord, edit: Edit, revision: number, actor: Actor) {
    const next = applyEdit(record, edit, yield* timestamp)
    if (next === record) return record
    if (revision !== record.revision) {
      return yield* refuse("stale_revision", `the handoff is at revision ${record.revision}, not ${revision}`, record)
    }
    // The person reviews a capsule and then starts it. No agent may change it in between.
    yield* requirePerson(actor, "edit a capsule or attest a checkpoint")
    return { ...next, web: record.web || actor.control === "web" }
  })

  const discard = (handoffId: string) =>
    Effect.gen(function* () {
      const record = yield* find(handoffId)
      if (record.state === "starting" || record.state === "started") {
        return yield* refuse("already_started", "the capsule was sent, so the handoff cannot be discarded", record)
      }
      const target = yield* chats.get(record.target.sessionId)
      const side = target === undefined ? record.target : sideOf(profile.lastGood(), target)
      yield* records.save({ ...record, state: "discarded", target: side, updatedAt: yield* timestamp })
      // A target that someone has prompted by hand is their chat now.
      const isUnused = target !== undefined && !target.state().file.turnCount && !turns.isBusy(target)
      if (isUnused && target.state().file.status !== "closed") yield* sessions.close(target)
    }).pipe(lockId(handoffId))

  const isRepeat = Effect.fnUntraced(function* (record: HandoffRecord, { sessionId, harness }: PrepareRequest) {
    const source = yield* Effect.orElseSucceed(chats.find(sessionId), () => undefined)
    const target = Either.getOrUndefined(resolveProfile(profile.lastGood(), harness))?.name ?? harness
    const isSameSource = (source?.id ?? sessionId) === record.source.sessionId
    return target === record.target.harness && (isSameSource || (!source && sessionId === record.source.name))
  })

  const isCurrent = Effect.fnUntraced(function* (record: HandoffRecord, request: PrepareRequest) {
    if (record.state === "starting") return true
    if (record.state === "discarded" || (yield* chats.get(record.target.sessionId)) === undefined) return false
    const source = yield* chats.find(record.source.sessionId)
    return !turns.isBusy(source) && (yield* fingerprintOf(source, request)) === record.sourceFingerprint
  })

  const prepare = Effect.fnUntraced(function* (request: PrepareRequest, edit: Edit, actor: Actor) {
    const { handoffKey: key, renew } = request
    const series = (yield* records.index).filter(
      ({ handoffKey }) => handoffKey === key || (renew && handoffKey.replace(/#\d+$/, "") === key),
    )
    const latest = series.at(-1)
    if (latest === undefined) return yield* prepareNew(records, request, edit, actor)
    const known = yield* find(latest.handoffId)
    if (!(yield* isRepeat(known, request))) {
      return yield* refuse("key_conflict", "that key belongs to a handoff of another chat or to another agent", known)
    }
    if (!renew || (yield* isCurrent(known, request))) return known
    const number = Math.max(1, ...series.map(({ handoffKey }) => Number(handoffKey.slice(key.length + 1)))) + 1
    const fresh = yield* prepareNew(records, { ...request, handoffKey: `${key}#${number}` }, edit, actor)
    if (known.state === "draft") yield* Effect.ignoreLogged(discard(known.handoffId))
    return fresh
  })

  /** A record holds part of the conversation, so it goes with the last of its two chats. A damaged chat is not gone. */
  const forgetOrphans = Effect.gen(function* () {
    const isGone = (id: string) => Effect.match(chats.get(id), { onFailure: () => false, onSuccess: (chat) => !chat })
    for (const { handoffId, sourceId, targetId } of yield* records.index) {
      if ((yield* isGone(targetId)) && (yield* isGone(sourceId))) yield* lockId(handoffId)(records.forget(handoffId))
    }
  })
  yield* sessions.afterPurge(Effect.ignoreLogged(forgetOrphans))

  return Handoffs.of({
    prepare: (request, actor) =>
      Effect.gen(function* () {
        const edit = yield* readEdit({ memoryRefs: request.memoryRefs }, request.checkpoint)
        const series = request.handoffKey.replace(/#\d+$/, "")
        return yield* present(yield* lockKey(series)(prepare(request, edit, actor)))
      }).pipe(toTheEnd),

    get: (handoffId) => Effect.provide(Effect.flatMap(find(handoffId), present), services),

    ofSession: Effect.fnUntraced(function* (sessionKey) {
      const chat = yield* Effect.orElseSucceed(chats.find(sessionKey), () => undefined)
      const index = yield* records.index
      const entry =
        index.findLast(({ targetId }) => targetId === chat?.id) ??
        index.findLast(({ sourceId, state }) => sourceId === chat?.id && state !== "discarded")
      return entry === undefined ? null : yield* present(yield* find(entry.handoffId))
    }, Effect.provide(services)),

    draft: ({ handoffId, revision, draftKey, capsule, checkpoint }, actor) =>
      Effect.gen(function* () {
        const edit = yield* readEdit(capsule, checkpoint)
        const record = yield* find(handoffId)
        const replayed = record.drafts.find((draft) => draft.draftKey === draftKey)
        if (replayed !== undefined) return yield* present({ ...record, ...replayed })
        if (record.state === "discarded") return yield* refuse("discarded", "this handoff was discarded", record)
        if (record.state !== "draft") return yield* refuse("not_draft", "the capsule was already sent", record)
        const next = rememberDraft(yield* edited(record, edit, revision, actor), draftKey)
        yield* records.save(next)
        return yield* present(next)
      }).pipe(lockId(handoffId), toTheEnd),

    checkpoint: Effect.fnUntraced(function* (handoffId) {
      const { source } = yield* find(handoffId)
      const saved = yield* Effect.mapError(git.checkpoint(source.cwd, handoffId.slice(-8)), ({ message }) =>
        refusal("checkpoint_failed", `${message}\nTo go on without a snapshot, add: --checkpoint none --attest`),
      )
      return saved ?? null
    }),

    start: (request, actor) =>
      Effect.gen(function* () {
        const record = yield* findUndiscarded(request.handoffId)
        const promptId = request.promptId ?? record.promptId ?? record.handoffId
        if (record.state === "draft") {
          const edit = yield* readEdit(request.capsule, request.checkpoint)
          const next = yield* edited(record, edit, request.revision, actor)
          if (next.checkpoint !== null) return yield* deliver(records, next, promptId, actor)
          return yield* refusal("checkpoint_required", "attest a checkpoint first: --checkpoint REF --attest")
        }
        if (promptId !== record.promptId) {
          return yield* refuse("already_started", `it was started with the prompt id ${record.promptId}`, record)
        }
        if (record.state === "started") return receiptOf(record, promptId, "already_started")
        return yield* deliver(records, record, promptId, actor)
      }).pipe(lockId(request.handoffId), toTheEnd),

    discard: (handoffId) => toTheEnd(discard(handoffId)),
    damage: records.damage,
  })
})

export const layer: Layer.Layer<Handoffs, never, Needs | Git | FileSystem | Home> = Layer.scoped(Handoffs, make)
