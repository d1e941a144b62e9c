// Drives a move. The source's freeze is the only record of it, so the same command can settle any earlier attempt.
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { isNativePath } from "../../domain/bundle.ts"
import { own } from "../../domain/json.ts"
import {
  type Cargo,
  filesOf,
  type Held,
  type MoveId,
  moveRefusal,
  type Outline,
  type Placement,
  pageBytes,
  pagesInFlight,
  type Receipt,
  type Whereabouts,
  type Wishes,
} from "../../domain/move.ts"
import type { Pack } from "../../domain/work.ts"
import { type MoveError, MoveSource, MoveTarget } from "../../services/Mover.ts"
import { makePager, type Remainder } from "./pager.ts"

export type Progress =
  | { readonly phase: "freezing" | "landing" }
  | { readonly phase: "sending"; readonly done: number; readonly total: number }
  /** Something that the person should know as it happens. */
  | { readonly phase: "note"; readonly text: string }

export interface MoveRequest {
  readonly session: string
  readonly wishes: Wishes
  readonly interrupt: boolean
  readonly withFiles: boolean
  readonly action: "move" | "plan" | "cancel"
  readonly onProgress: (progress: Progress) => Effect.Effect<void>
}

export type Outcome = { readonly chat: Whereabouts } & (
  | { readonly result: "planned"; readonly outline: Outline; readonly placement: Placement; readonly pack: Pack | null }
  | {
      readonly result: "moved"
      readonly outline: Outline
      readonly placement: Placement
      readonly cargo: Cargo
      readonly receipt: Receipt
      /** What an earlier attempt had delivered. */
      readonly resumedBytes: number
    }
  /** It is at the target, and the receipt was lost or belongs to an earlier run. */
  | { readonly result: "landed" }
  | { readonly result: "cancelled" }
)

/** An end stopped answering, so the chat stays frozen at the source. */
export class MoveUnsettled extends Data.TaggedError("MoveUnsettled")<{
  readonly reason: "move.unsettled"
  readonly message: string
}> {}

const unsettled = (cause: string, hasLanded: boolean): MoveUnsettled =>
  new MoveUnsettled({
    reason: "move.unsettled",
    message: hasLanded
      ? `${cause}\nThe chat has landed, but its source has not heard. Run the same command again to close the copy there.`
      : `${cause}\nNothing is lost. Run the same command again to go on from here, or add --cancel to call the move off.`,
  })

/** Gives the bytes that were there already. */
const send = Effect.fnUntraced(function* (cargo: Cargo, held: Held, { onProgress }: MoveRequest) {
  const source = yield* MoveSource
  const target = yield* MoveTarget
  const files = filesOf(cargo).map(({ path, size }) => ({ path, size, from: Math.min(size, own(held, path) ?? 0) }))
  const total = files.reduce((sum, { size }) => sum + size, 0)
  const resumed = files.reduce((sum, { from }) => sum + from, 0)
  let done = resumed

  const sendAll = (some: ReadonlyArray<Remainder>) => {
    const pager = makePager(some)
    const lane = Effect.gen(function* () {
      // Spent buffers would pile up, as little else here brings on a collection.
      let buffer: Buffer | undefined
      for (let page = pager.next(); page !== undefined; page = pager.next()) {
        const start = yield* Clock.currentTimeMillis
        const bytes = yield* source.read(page, (buffer ??= Buffer.allocUnsafe(pageBytes)))
        if (bytes.length !== page.length) {
          return yield* moveRefusal("move.page", `${page.path} is shorter than declared`)
        }
        yield* target.write(page, bytes)
        pager.note(page, (yield* Clock.currentTimeMillis) - start)
        done += page.length
        yield* onProgress({ phase: "sending", done, total })
      }
    })
    return Effect.replicateEffect(lane, pagesInFlight, { concurrency: "unbounded", discard: true })
  }

  yield* onProgress({ phase: "sending", done, total })
  // A store takes the target longest to check, which it can do while the rest arrives.
  const [others, stores] = Arr.partition(files, ({ path }) => isNativePath(path))
  yield* sendAll([...stores, ...others].filter(({ path }) => path !== "session.json"))
  // Reading this file to its end binds the source to wait for the outcome. So it goes last, and is read even if held.
  for (const { path, size, from } of files.filter((file) => file.path === "session.json")) {
    yield* from < size ? sendAll([{ path, size, from }]) : source.read({ path, offset: size - 1, length: 1 })
  }
  return resumed
})

const commit = Effect.flatMap(MoveSource, (source) =>
  Effect.mapError(source.commit, ({ message }) => unsettled(message, true)),
)

/** Ends a move on the target's last word, and says whether it had landed. */
const settle = Effect.fnUntraced(function* (move: MoveId) {
  const hasLanded = yield* (yield* MoveTarget).forget(move)
  yield* hasLanded ? commit : (yield* MoveSource).abort
  return hasLanded
})

const isLost = ({ _tag }: MoveError): boolean => _tag === "HostUnreachable" || _tag === "ConnectionLost"

/** Runs a part of a move for which the chat is frozen. However it fails, the chat is left live in one place if it can be. */
const settling = <A, R>(move: MoveId, request: MoveRequest, part: Effect.Effect<A, MoveError, R>) =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const exit = yield* Effect.exit(restore(part))
      if (Exit.isSuccess(exit)) return exit.value
      const [failure] = Cause.failures(exit.cause)
      // What has arrived is kept for the next attempt.
      if (failure !== undefined && isLost(failure)) return yield* unsettled(failure.message, false)
      // In a fiber of its own, which the interruption that may have brought us here does not reach.
      const settler = yield* Effect.forkDaemon(Effect.interruptible(Effect.timeout(settle(move), "30 seconds")))
      const settled = yield* settler.await
      if (failure === undefined) {
        const text = Exit.match(settled, {
          onSuccess: (hasLanded) =>
            hasLanded ? "The chat had landed already." : "Called off. The chat stays where it was.",
          onFailure: () => unsettled("Stopped.", false).message,
        })
        yield* request.onProgress({ phase: "note", text })
      } else if (Exit.isFailure(settled)) return yield* unsettled(failure.message, false)
      else if (settled.value) return undefined
      return yield* Effect.failCause(exit.cause)
    }),
  )

const survey = Effect.fnUntraced(function* ({ interrupt, withFiles, wishes }: MoveRequest, chat: Whereabouts) {
  const outline = yield* (yield* MoveSource).describe({ interrupt, withFiles })
  if (outline.plan.manifest.sessionId !== chat.sessionId || (!withFiles && outline.work !== null)) {
    return yield* moveRefusal("move.protocol", "the source described something other than what was asked for")
  }
  return { outline, placement: yield* (yield* MoveTarget).prepare(outline, wishes) }
})

const freeze = Effect.fnUntraced(function* (request: MoveRequest, chat: Whereabouts) {
  const { outline, placement } = yield* survey(request, chat)
  yield* request.onProgress({ phase: "freezing" })
  const cargo = yield* (yield* MoveSource).begin(yield* (yield* MoveTarget).address, placement.stock)
  return { outline, placement, cargo }
})

const deliver = Effect.fnUntraced(function* (request: MoveRequest, cargo: Cargo) {
  const target = yield* MoveTarget
  const resumedBytes = yield* send(cargo, yield* target.receive(cargo), request)
  yield* request.onProgress({ phase: "landing" })
  return { resumedBytes, receipt: yield* target.land }
})

/** `resumed` is the earlier move that this attempt takes up. */
const attempt = Effect.fnUntraced(function* (request: MoveRequest, chat: Whereabouts, resumed?: MoveId) {
  const frozen = yield* resumed === undefined
    ? freeze(request, chat)
    : settling(resumed, request, freeze(request, chat))
  if (frozen === undefined) return { chat, result: "landed" } satisfies Outcome
  const move = { sessionId: chat.sessionId, transferId: frozen.cargo.manifest.transferId }
  const delivered = yield* settling(move, request, deliver(request, frozen.cargo))
  if (delivered === undefined) return { chat, result: "landed" } satisfies Outcome
  yield* Effect.uninterruptible(commit)
  return { chat, result: "moved", ...frozen, ...delivered } satisfies Outcome
})

const plan = Effect.fnUntraced(function* (request: MoveRequest, chat: Whereabouts) {
  const { outline, placement } = yield* survey(request, chat)
  const pack = placement.stock && (yield* (yield* MoveSource).estimate(placement.stock))
  return { chat, result: "planned", outline, placement, pack } satisfies Outcome
})

/** Damage to what an earlier attempt left behind, which a new one does not share. */
const isStale = (error: MoveError | MoveUnsettled): boolean =>
  "reason" in error &&
  /^(transfer\.(checksum|read|forgotten|unknown)|work\.invalid|storage\.failed)$/.test(error.reason ?? "")

export const move = Effect.fn("Mover.move")(function* (request: MoveRequest) {
  const source = yield* MoveSource
  const target = yield* MoveTarget
  const { action } = request
  const chat = yield* source.locate(request.session)
  const landed: Outcome = { chat, result: "landed" }
  const cancelled: Outcome = { chat, result: "cancelled" }
  if (chat.state === "live") {
    return action === "cancel" ? cancelled : yield* action === "plan" ? plan(request, chat) : attempt(request, chat)
  }

  const { transferId, canResume } = yield* source.rejoin(yield* target.address)
  const earlier = { sessionId: chat.sessionId, transferId }
  if (chat.state === "moved") return landed
  if (action === "plan") {
    return yield* moveRefusal("move.unsettled", "an earlier move is still open. Run without --dry-run to finish it.")
  }
  const fate = yield* target.recall(earlier)
  if (fate === "open" && canResume && action === "move") {
    return yield* Effect.catchIf(attempt(request, chat, earlier), isStale, () => attempt(request, chat))
  }
  if (yield* settle(earlier)) return landed
  return action === "cancel" ? cancelled : yield* attempt(request, chat)
})
