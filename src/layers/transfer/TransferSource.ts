import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { v7 as uuid } from "uuid"
import { checkEpoch, quoted, sessionPath } from "../../domain/bundle.ts"
import { requireUnfrozen } from "../../domain/chatState.ts"
import { mux } from "../../domain/events.ts"
import { digText, isObject, type JsonObject } from "../../domain/json.ts"
import { isValidName } from "../../domain/sessionFile.ts"
import {
  type EndRequest,
  type MoveRef,
  type MoveStatus,
  type Offer,
  PlainId,
  refusal,
  type TransferError,
  transferLimits,
  transferSchema,
} from "../../domain/transfer.ts"
import { Agents } from "../../services/Agents.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { Feed } from "../../services/Feed.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { OutsideChats } from "../../services/OutsideChats.ts"
import { TransferGuard } from "../../services/TransferGuard.ts"
import { TransferSource } from "../../services/Transfers.ts"
import { Turns } from "../../services/Turns.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { bundles as openBundles } from "./bundles.ts"
import { busy, freeze, thaw, withdraw } from "./freeze.ts"
import { newestRecord, staging as openStaging } from "./staging.ts"
import { watchdog as openWatchdog } from "./watchdog.ts"

type Service = TransferSource["Type"]

/** A move that is being read. */
interface Reading {
  readonly offer: Offer
  /** The files that the mover is known to lack. */
  readonly unread: Set<string>
  isMarked?: boolean
}

const isIn = (chat: Chat, transferId: string): boolean => chat.state().moving?.transferId === transferId

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const chats = yield* Chats
  const outside = yield* OutsideChats
  const turns = yield* Turns
  const agents = yield* Agents
  const feed = yield* Feed
  const guard = yield* TransferGuard
  const staging = yield* openStaging
  const bundles = yield* openBundles
  const watchdog = yield* openWatchdog
  const lockChat = makeKeyedLock()
  const reading = new Map<string, Reading>()

  const nextEpoch = (chat: Chat) =>
    Effect.map(staging.departureOf(chat.id), (left) => Math.max(chat.state().file.epoch ?? 0, left?.epoch ?? 0) + 1)

  const release = (transferId: string): Effect.Effect<void> =>
    Effect.suspend(() => {
      reading.delete(transferId)
      return bundles.remove(transferId)
    })

  const giveBack = (chat: Chat, transferId: string, details?: JsonObject) =>
    Effect.uninterruptible(Effect.zipRight(thaw(chat, transferId, details), release(transferId)))

  const giveAway = Effect.fnUntraced(function* (chat: Chat, transferId: string, to: JsonObject) {
    const move = yield* Effect.orElseSucceed(bundles.load(transferId), () => undefined)
    yield* staging.noteDeparture(chat.id, { epoch: chat.state().file.epoch ?? 0, storeBytes: move?.storeBytes })
    yield* chat.transact((state) => Effect.succeed([...withdraw(state), mux("transferred", { transferId, to })]))
    yield* release(transferId)
  }, Effect.uninterruptible)

  const settle = Effect.fnUntraced(function* (chat: Chat, transferId: string) {
    const to = chat.state().moving?.to
    if (!isIn(chat, transferId)) return
    if (!(yield* bundles.isDelivered(transferId))) return yield* giveBack(chat, transferId, { reason: "stalled" })
    const landed = yield* watchdog.askTarget(digText(to, "socket"), chat.id, transferId)
    if (landed === true) yield* giveAway(chat, transferId, { ...(isObject(to) ? to : {}), sessionId: chat.id })
    if (landed === false) yield* giveBack(chat, transferId)
  })

  const watch = (chat: Chat, transferId: string): Effect.Effect<void> =>
    watchdog.watch(
      transferId,
      chat.until(() => !isIn(chat, transferId)),
      lockChat(chat.id)(settle(chat, transferId)),
    )

  const plan: Service["plan"] = Effect.fn("TransferSource.plan")(function* ({ sessionId, interrupt = false }, actor) {
    const chat = yield* outside.adopt(sessionId, actor)
    // A mover also plans before it takes up an earlier attempt.
    yield* requireUnfrozen({ ...chat.state(), moving: null })
    const continues = chat.state().turn !== null
    if (continues && !interrupt) return yield* busy(chat.state().file.name)
    const contents = yield* bundles.contentsOf(chat, true)
    const manifest: Offer = {
      schema: transferSchema,
      transferId: uuid(),
      sessionId: chat.id,
      epoch: yield* nextEpoch(chat),
      files: yield* bundles.listFiles(contents),
      session: feed.summary(chat),
      continues,
      notes: contents.notes,
    }
    yield* bundles.anticipate(contents)
    return { manifest, sessionFile: contents.file }
  })

  const begin: Service["begin"] = Effect.fn("TransferSource.begin")(function* (request, actor) {
    const chat = yield* outside.adopt(request.sessionId, actor)
    const transferId = uuid()
    const prepare = Effect.gen(function* () {
      const epoch = yield* nextEpoch(chat)
      const continues = yield* Effect.provideService(freeze(chat, { transferId, epoch }, request), Turns, turns)
      yield* agents.stop(chat)
      yield* outside.requireNoOtherWriter(chat.state().file)
      const contents = yield* bundles.contentsOf(chat, request.guarded ?? request.direct ?? false)
      yield* bundles.listFiles(contents)
      const offer: Offer = {
        schema: transferSchema,
        transferId,
        sessionId: chat.id,
        epoch,
        files: yield* bundles.snapshot(transferId, contents),
        session: feed.summary(chat),
        continues,
        notes: contents.notes,
        ...(request.direct ? { directory: bundles.directoryOf(transferId, chat.id) } : {}),
      }
      yield* bundles.save({ offer, storeBytes: contents.store?.size })
      const fetched = offer.files.filter(({ path, size }) => (request.direct ? path === sessionPath : size > 0))
      reading.set(transferId, { offer, unread: new Set(fetched.map(({ path }) => path)) })
      return offer
    })
    return yield* prepare.pipe(
      Effect.onError(() => Effect.ignoreLogged(giveBack(chat, transferId))),
      Effect.ensuring(watch(chat, transferId)),
      lockChat(chat.id),
    )
  })

  const activeMove = Effect.fnUntraced(function* ({ transferId, epoch }: MoveRef) {
    const known = reading.get(transferId)
    const offer =
      known?.offer ?? (Schema.is(PlainId)(transferId) ? (yield* bundles.load(transferId))?.offer : undefined)
    const chat = offer && (yield* chats.get(offer.sessionId))
    const unknown = () => refusal("transfer.unknown", `there is no move ${quoted(transferId)} under way here`)
    if (offer === undefined || chat === undefined || !isIn(chat, transferId)) return yield* unknown()
    yield* checkEpoch(epoch, offer.epoch)
    yield* watchdog.extend(transferId)
    // What was read before a restart is not known, so any read after it may be the last one.
    const move: Reading = known ?? { offer, unread: new Set<string>() }
    reading.set(transferId, move)
    // Under the lock, so the watchdog either sees the mark or has already ended the move.
    const markDelivered = lockChat(chat.id)(
      Effect.gen(function* () {
        if (!isIn(chat, transferId)) return yield* unknown()
        // A mark that is already there may never have been synced.
        if (!move.isMarked) yield* bundles.markDelivered(transferId)
        move.isMarked = true
      }),
    )
    return { ...move, markDelivered }
  })

  const read: Service["read"] = Effect.fnUntraced(function* ({ path, offset = 0, limit = 1 << 20, ...ref }) {
    const { offer, unread, markDelivered } = yield* activeMove(ref)
    const unreadable = (problem: string) => refusal("transfer.read", `${quoted(path)} cannot be read: ${problem}`)
    const size = offer.files.find((file) => file.path === path)?.size
    if (size === undefined) return yield* unreadable("it is not in the manifest")
    const start = Math.min(offset, size)
    const length = Math.min(Math.max(limit, 1), transferLimits.pageBytes, size - start)
    const bytes = yield* fs.open(bundles.pathOf(offer, path), "read").pipe(
      Effect.flatMap((file) => file.read(start, length)),
      Effect.scoped,
      Effect.mapError(({ message }) => unreadable(message)),
    )
    if (bytes.length < length) return yield* unreadable("it has become shorter")
    const next = start + length
    if (next === size) unread.delete(path)
    if (unread.size === 0) yield* markDelivered
    return { data: bytes.toString("base64"), next, eof: next === size }
  })

  /** Runs `end` on a chat that is in the move, and `repeat` on one that the move has taken away. */
  const ending = <E>(
    { sessionId, transferId, epoch }: EndRequest,
    end: (chat: Chat) => Effect.Effect<unknown, E>,
    repeat: Effect.Effect<void, E>,
  ) =>
    Effect.tap(chats.find(sessionId), (chat) =>
      Effect.gen(function* () {
        const { file, moving } = chat.state()
        const isAway =
          file.movedTo !== undefined && (yield* newestRecord(chat, "transferred"))?.msg.transferId === transferId
        if (!isAway && !isIn(chat, transferId)) {
          const current = { transferId: moving?.transferId ?? null }
          return yield* refusal("transfer.unknown", `${file.name} is not in the move ${quoted(transferId)}`, current)
        }
        yield* checkEpoch(epoch, file.epoch ?? 0)
        yield* isAway ? repeat : end(chat)
      }).pipe(lockChat(chat.id)),
    )

  const stateOf = Effect.fnUntraced(function* (chat: Chat) {
    const { file, moving } = chat.state()
    const session = feed.summary(chat)
    if (moving !== null) {
      const { transferId, to } = moving
      const manifest = (yield* bundles.load(transferId))?.offer
      return { state: "moving", session, transferId, to: isObject(to) ? to : undefined, manifest } satisfies MoveStatus
    }
    if (file.movedTo === undefined) return { state: "live", session } satisfies MoveStatus
    const transferId = digText((yield* newestRecord(chat, "transferred"))?.msg, "transferId")
    return { state: "moved", session, transferId, to: file.movedTo } satisfies MoveStatus
  })

  const status: Service["status"] = Effect.fnUntraced(function* ({ sessionId, transferId, roots }) {
    const chat = yield* Effect.catchIf(
      chats.find(sessionId),
      ({ _tag }) => _tag === "SessionNotFound" || (_tag === "AmbiguousSession" && roots !== undefined),
      () => Effect.succeed(undefined),
    )
    const id = chat?.id ?? sessionId
    const landed =
      transferId === undefined ? undefined : isValidName(id) && (yield* staging.hasLanded(id, chat, transferId))
    const isShown = chat !== undefined && (roots === undefined || (yield* guard.covers(roots, chat.state().file.cwd)))
    return { ...(isShown ? yield* lockChat(chat.id)(stateOf(chat)) : { state: "absent" as const }), landed }
  })

  yield* Effect.forkScoped(
    Effect.gen(function* () {
      for (const chat of yield* chats.all) {
        const { moving } = chat.state()
        if (moving !== null) yield* watch(chat, moving.transferId)
      }
    }).pipe(Effect.interruptible),
  )

  const closed = refusal("transfer.closed", "the move was committed, so the chat now lives at its destination")
  return TransferSource.of({
    plan,
    begin,
    read,
    status,
    renew: (request) => Effect.asVoid(activeMove(request)),
    commit: (request) => ending(request, (chat) => giveAway(chat, request.transferId, request.to ?? {}), Effect.void),
    abort: (request) => ending<TransferError>(request, (chat) => giveBack(chat, request.transferId), closed),
  })
})

export const layer = Layer.scoped(TransferSource, make)
