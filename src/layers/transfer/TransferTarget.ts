import { randomUUID } from "node:crypto"
import { join } from "node:path"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import type { Activity } from "../../domain/activity.ts"
import type { Actor } from "../../domain/actor.ts"
import { checkEpoch, sessionPath, totalBytes } from "../../domain/bundle.ts"
import { storageFailed } from "../../domain/errors.ts"
import { mux } from "../../domain/events.ts"
import { digText, parseJson } from "../../domain/json.ts"
import { decode } from "../../domain/decode.ts"
import { limits } from "../../domain/limits.ts"
import { holdQueue } from "../../domain/recovery.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { shellQuote } from "../../domain/text.ts"
import { Arrival, type FinishRequest, refusal, transferLimits } from "../../domain/transfer.ts"
import { checkPath } from "../../harness/guardRules.ts"
import { Chats } from "../../services/Chats.ts"
import { Feed } from "../../services/Feed.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { TransferTarget } from "../../services/Transfers.ts"
import { Trust } from "../../services/Trust.ts"
import { Turns } from "../../services/Turns.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { largeBytes, tightHeap } from "../system/tightHeap.ts"
import { admission, requireReceiver } from "./admission.ts"
import { makeClaim } from "./claim.ts"
import { makeHeadStarts } from "./headStarts.ts"
import { type Intake, openIntake } from "./intake.ts"
import { receives as openReceives, type Receive } from "./receives.ts"
import { backupOf, restorer } from "./restore.ts"
import { newestRecord, staging as openStaging, receiptOf } from "./staging.ts"

type Service = TransferTarget["Type"]

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const chats = yield* Chats
  const turns = yield* Turns
  const feed = yield* Feed
  const trust = yield* Trust
  const staging = yield* openStaging
  const receives = yield* openReceives
  const { admitMove, admitChat } = yield* admission
  const { restore, settle } = yield* restorer
  // A receive has no scope of its own, and its pages make as much garbage as its import.
  const tightenHeap = yield* Effect.cached(Scope.extend(tightHeap, yield* Effect.scope))
  const intakes = yield* makeHeadStarts<Intake>()
  const lockChat = makeKeyedLock()
  const lockAgentSession = makeKeyedLock()

  /** Looks the receive up again under the lock, as a forget may have come first. */
  const withReceive = <A, E>(
    { receiveId, epoch }: { readonly receiveId: string; readonly epoch?: unknown },
    actor: Actor,
    use: (receive: Receive) => Effect.Effect<A, E>,
  ) =>
    Effect.flatMap(receives.get(receiveId), ({ manifest }) =>
      receives.get(receiveId).pipe(
        Effect.tap((receive) =>
          Effect.zipRight(requireReceiver(receive.guard, actor), checkEpoch(epoch, receive.epoch)),
        ),
        Effect.flatMap(use),
        lockChat(manifest.sessionId),
      ),
    )

  const check: Service["check"] = Effect.fn("TransferTarget.check")(
    function* (request, actor) {
      const folders = request.createsCwd ? "planned" : "existing"
      const move = yield* admitMove(request.manifest, request.guard, folders, actor)
      const { file, replacesCopy, notes } = yield* admitChat(move, request.sessionFile, request, folders)
      return { cwd: file.cwd, replacesCopy, notes }
    },
    Effect.catchTag("FileError", storageFailed),
  )

  const receive: Service["receive"] = ({ manifest, guard, resume = false }, actor) =>
    Effect.gen(function* () {
      const opened = yield* receives.open(yield* admitMove(manifest, guard, "existing", actor), resume)
      if (totalBytes(manifest.files) > largeBytes) yield* Effect.uninterruptible(tightenHeap)
      return {
        receiveId: opened.id,
        sessionId: manifest.sessionId,
        guarded: opened.guard && (true as const),
        ...(resume ? { held: yield* receives.resume(opened), directory: opened.directory } : {}),
      }
    }).pipe(Effect.catchTag("FileError", storageFailed), lockChat(manifest.sessionId))

  const write: Service["write"] = ({ path, offset, data, ...request }, actor) =>
    withReceive(request, actor, (opened) =>
      Effect.zipRight(opened.guard ? checkPath(path) : Effect.void, receives.append(opened, path, offset, data)),
    ).pipe(Effect.catchTag("FileError", storageFailed))

  const precheck: Service["precheck"] = (request, actor) =>
    withReceive(request, actor, (opened) =>
      Effect.gen(function* () {
        const intake =
          (yield* intakes.take(opened.id)) ??
          (yield* openIntake(fs, opened, yield* admitChat(opened, request.sessionFile, request, "planned")))
        yield* intake.advance
        yield* intakes.keep(opened.id, intake)
      }),
    ).pipe(Effect.catchTag("FileError", storageFailed))

  const sessionJsonOf = Effect.fnUntraced(function* (opened: Receive) {
    const { manifest, directory } = opened
    const listed = manifest.files.filter(({ path }) => path === sessionPath)
    const size = listed[0]?.size ?? 0
    yield* receives.verify(opened, listed)
    if (size === 0) return yield* refusal("transfer.schema", "the bundle has no session.json")
    if (size > 2 * limits.messageBytes)
      return yield* refusal("transfer.size", "session.json is over the limit of 30 MiB")
    return yield* Either.mapLeft(parseJson(yield* fs.readText(join(directory, sessionPath))), (problem) =>
      refusal("transfer.schema", `the chat's session.json cannot be read: ${problem}`),
    )
  })

  const land = Effect.fnUntraced(function* (opened: Receive, json: unknown, request: FinishRequest) {
    const { manifest, guard, directory, epoch } = opened
    const { sessionId, transferId } = manifest
    const admitted = yield* admitChat(opened, json, request, "existing")
    const { file, stores } = admitted
    const notes = [...admitted.notes]

    const begun = yield* intakes.take(opened.id)
    yield* Effect.addFinalizer(() => Effect.ignoreLogged(fs.remove(opened.checked)))
    const intake = begun?.fits(admitted) ? begun : yield* openIntake(fs, opened, admitted)
    yield* intake.advance
    yield* receives.verify(opened, manifest.files, intake.checksums())
    yield* intake.verdict

    const mark = randomUUID().slice(0, 8)
    const { earlier = [] } = stores ?? {}
    yield* restore({ sessionId, transferId, mark, files: intake.stores, earlier })
    for (const { path } of earlier.filter(({ changed }) => changed)) {
      notes.push(`The agent's store here changed while the chat was away. It is kept as ${backupOf(path, mark)}`)
    }

    const arrival: Arrival = {
      nativeRestored: intake.stores.length,
      dropped: Object.fromEntries(intake.dropped),
      notes,
    }
    const mayHold = request.holdUntrusted && (yield* trust.levelFor(file.cwd, file.family)) !== "trusted"
    const closing = (activity: Activity) => {
      const hold = mayHold && activity.queue.some(({ trustGate }) => trustGate) ? holdQueue(activity, {}) : []
      if (hold.length > 0) {
        const fix = `acpmux trust ${shellQuote(file.cwd)} && acpmux queue ${sessionId} --resume`
        notes.push(`The queue is held until you trust the folder: ${fix}`)
      }
      return [
        mux("imported", { from: directory, ...arrival }),
        ...(guard === undefined ? [] : [mux("transfer_guarded", guard)]),
        ...hold,
        mux("transferred_in", { transferId, from: request.from ?? null }),
      ]
    }
    const staged = yield* chats.stage
    const counters = yield* intake.moveLogTo(join(staged, "events"), closing)
    const now = yield* Clock.currentTimeMillis
    const createdAt = Math.min(Math.max(file.createdAt, 0), now)
    const landed: SessionFile = {
      ...file,
      ...counters,
      epoch,
      status: "idle",
      movedTo: undefined,
      createdAt,
      updatedAt: now,
    }
    // The receipt is in the staged log, so the chat and the proof that it landed appear in one step.
    const installing = chats.install(staged, landed, { exactName: request.name !== undefined })
    return { chat: yield* Effect.uninterruptible(Effect.tap(installing, turns.wake)), arrival }
  }, Effect.scoped)

  /** The answer to a finish whose chat has landed. */
  const landingOf = Effect.fnUntraced(function* ({ manifest, epoch }: Receive) {
    const chat = yield* chats.get(manifest.sessionId)
    if (chat === undefined || (chat.state().file.epoch ?? 0) < epoch) return undefined
    const receipt = yield* receiptOf(chat, manifest.transferId)
    const imported = receipt && (yield* newestRecord(chat, "imported", { beforeSeq: receipt.seq }))
    const arrival = Either.getOrUndefined(decode(Arrival, imported?.msg))
    return arrival && { chat, arrival }
  })

  const importOnce = Effect.fnUntraced(function* (opened: Receive, request: FinishRequest) {
    yield* settle(opened.manifest.sessionId)
    const earlier = yield* landingOf(opened)
    if (earlier !== undefined) return earlier
    if (opened.guard && Buffer.byteLength(JSON.stringify(request.from ?? null)) > transferLimits.fromBytes) {
      return yield* refusal("transfer.from", `from is over the limit of ${transferLimits.fromBytes} bytes`)
    }
    yield* receives.requireComplete(opened)
    const json = yield* sessionJsonOf(opened)
    // Two chats that claim one agent session must not both find it free.
    return yield* lockAgentSession(digText(json, "agentSessionId") ?? opened.id)(land(opened, json, request))
  })

  const finish: Service["finish"] = Effect.fn("TransferTarget.finish")(
    function* (request, actor) {
      return yield* withReceive(request, actor, (opened) =>
        Effect.gen(function* () {
          const { chat, arrival } = yield* importOnce(opened, request)
          const landing = { ...feed.summary(chat), arrival }
          yield* Effect.ignoreLogged(fs.remove(opened.directory))
          return landing
        }),
      )
    },
    Effect.catchTag("FileError", storageFailed),
  )

  const forget: Service["forget"] = (sessionId, transferId) =>
    Effect.gen(function* () {
      yield* fs.makeDirectory(staging.root)
      yield* fs.writeAtomic(staging.pathOf("forgotten", transferId), "")
      const opened = yield* receives.where((manifest) => manifest.transferId === transferId)
      for (const { id } of opened) yield* receives.remove(id)
      yield* settle(sessionId)
      return yield* staging.hasLanded(sessionId, yield* chats.get(sessionId), transferId)
    }).pipe(Effect.catchTag("FileError", storageFailed), lockChat(sessionId))

  const cutShort = yield* Effect.orElseSucceed(staging.idsOf("restore"), () => [])
  yield* Effect.forEach(cutShort, (sessionId) => Effect.ignoreLogged(settle(sessionId)), { discard: true })

  return TransferTarget.of({ check, receive, write, precheck, finish, forget, claim: yield* makeClaim })
})

export const layer = Layer.scoped(TransferTarget, make)
