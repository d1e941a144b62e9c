// The source of a move, beside its daemon.
import { randomUUID } from "node:crypto"
import { join, relative } from "node:path"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { SessionNotFound } from "../../domain/errors.ts"
import { digText } from "../../domain/json.ts"
import {
  type Address,
  type Cargo,
  filesOf,
  moveRefusal,
  outOfOrder,
  type PageRef,
  packPath,
} from "../../domain/move.ts"
import { shellQuote } from "../../domain/text.ts"
import type { Guard, MoveStatus, Offer } from "../../domain/transfer.ts"
import { type Stock, Subpath } from "../../domain/work.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { MoveSource } from "../../services/Mover.ts"
import { type Description, describeWork } from "../git/describe.ts"
import { writeLineage } from "../git/objects.ts"
import { commonCommits, packWork } from "../git/pack.ts"
import { repositoryAround } from "../git/repository.ts"
import { type Daemon, earlier, packFileFor, refuseOutside, stepper } from "./ends.ts"
import { canonical } from "./paths.ts"

function boundElsewhere({ state, session, to }: MoveStatus) {
  const host = digText(to, "host") ?? digText(to, "socket") ?? "another place"
  const name = shellQuote(session?.name ?? "")
  const message =
    state === "moved"
      ? `${name} has moved to ${host}, and the copy that it left is closed. Move it on from there.`
      : `${name} is in the middle of a move to ${host}, which is not the machine named now. Run that command again ` +
        `to finish the move, or with --cancel. If ${host} is gone for good: acpmux transfer ${name} --cancel --force`
  return moveRefusal("move.elsewhere", message)
}

const notFound = (key: string) => new SessionNotFound({ message: `no session matches "${key}"` })

/** Ends a move without asking its target. If it had landed there, the chat is then live in both places. */
export const takeBack = Effect.fnUntraced(function* (daemon: Daemon, key: string) {
  const status = yield* daemon("_acpmux/transfer_status", { sessionId: key })
  const { state, session, transferId } = status
  if (session === undefined) return yield* notFound(key)
  if (state === "moved") return yield* boundElsewhere(status)
  const { sessionId, name } = session
  if (transferId !== undefined) yield* daemon("_acpmux/transfer_abort", { sessionId, transferId })
  return { sessionId, name, state: "live" as const }
})

/** With `limits`, a chat outside their roots does not exist. */
export const localSource = Effect.fnUntraced(function* (daemon: Daemon, limits?: Guard) {
  const fs = yield* FileSystem
  const { userHome } = yield* Home
  const step = yield* stepper

  let chat: { readonly sessionId: string; readonly cwd: string; readonly status: MoveStatus } | undefined
  /** Set only for a move that this mover began or rejoined, so that it can end no other. */
  let move: { readonly transferId: string; readonly to: Address; readonly manifest: Offer | undefined } | undefined
  let described:
    | { readonly interrupt: boolean; readonly isRunning: boolean; readonly git: Description | undefined }
    | undefined
  let staged: { readonly cargo: Cargo; readonly packFile: string | undefined } | undefined

  const statusOf = (sessionId: string) => daemon("_acpmux/transfer_status", { sessionId, roots: limits?.roots })

  const locate = Effect.fnUntraced(function* (key: string) {
    if (chat !== undefined) return yield* outOfOrder()
    let status = yield* statusOf(key)
    if (status.session === undefined && limits === undefined) {
      // It may have begun outside acpmux, and planning adopts it.
      status = yield* statusOf((yield* daemon("_acpmux/transfer_plan", { sessionId: key })).manifest.sessionId)
    }
    if (status.session === undefined || status.state === "absent") return yield* notFound(key)
    const { sessionId, name, cwd } = status.session
    // Whether a prefix is unique would spell out the names and ids of the other chats.
    if (limits !== undefined && key !== sessionId && key !== name) return yield* notFound(key)
    chat = { sessionId, cwd, status }
    return { sessionId, name, state: status.state }
  })

  const rejoin = Effect.fnUntraced(function* (to: Address) {
    const { status } = yield* earlier(() => chat)
    const transferId = yield* earlier(() => status.transferId)
    if ((digText(status.to, "key") ?? digText(status.to, "socket")) !== to.key) return yield* boundElsewhere(status)
    move = { transferId, to, manifest: status.manifest }
    return { transferId, canResume: status.manifest?.directory !== undefined }
  })

  const gitWork = Effect.gen(function* () {
    const { sessionId, cwd } = yield* earlier(() => chat)
    const repository = yield* repositoryAround(cwd)
    if (repository === undefined) return undefined
    yield* refuseOutside(repository, limits)
    return yield* describeWork(repository, { cwd, sessionId })
  })

  const describe = Effect.fnUntraced(function* ({ interrupt, withFiles }: { interrupt: boolean; withFiles: boolean }) {
    const { sessionId, cwd } = yield* earlier(() => chat)
    const [plan, git, home, folder] = yield* Effect.all(
      [
        daemon("_acpmux/transfer_plan", { sessionId, interrupt }),
        withFiles ? gitWork : Effect.succeed(undefined),
        canonical(userHome),
        canonical(cwd),
      ],
      { concurrency: 2 },
    )
    described = { interrupt, isRunning: plan.manifest.continues ?? false, git }
    const path = relative(home, folder)
    const work = git?.work ?? null
    return {
      plan,
      work,
      homePath: Schema.is(Subpath)(path) ? path : null,
      notes: withFiles && work === null ? [`${cwd} is not in a git repository, so its files do not travel.`] : [],
    }
  })

  const pack = Effect.fnUntraced(function* ({ repository, work }: Description, stock: Stock) {
    const file = yield* Effect.acquireRelease(
      Effect.flatMap(
        earlier(() => chat),
        ({ sessionId }) => packFileFor(`${sessionId}@out`, randomUUID()),
      ),
      (path) => Effect.ignoreLogged(fs.remove(path)),
    )
    return { file, pack: yield* packWork(repository, work, stock, file) }
  })

  const estimate = Effect.fnUntraced(function* (stock: Stock) {
    return (yield* pack(yield* earlier(() => described?.git), stock)).pack
  })

  /** Packs the work as it was described, while the chat is being frozen. A running turn would make that a waste. */
  const packAhead = Effect.fnUntraced(function* (stock: Stock | null) {
    const { git, isRunning } = yield* earlier(() => described)
    return stock === null || git === undefined || isRunning ? undefined : yield* Effect.fork(pack(git, stock))
  })
  type PackAhead = Effect.Effect.Success<ReturnType<typeof packAhead>>

  const stage = Effect.fnUntraced(function* (manifest: Offer, stock: Stock | null, ahead: PackAhead) {
    if (stock === null) return { cargo: { manifest, git: null }, packFile: undefined }
    const before = yield* earlier(() => described?.git)
    const { sessionId, cwd } = yield* earlier(() => chat)
    // The agent may have written until the moment that it was stopped.
    const now = yield* describeWork(before.repository, { cwd, sessionId }, before)
    const { repository, work } = now
    const packing =
      ahead === undefined
        ? pack(now, stock)
        : now === before
          ? Fiber.join(ahead)
          : Effect.zipRight(Fiber.interrupt(ahead), pack(now, stock))
    const [packed] = yield* Effect.all([packing, writeLineage(repository, sessionId, work)], { concurrency: 2 })
    return { cargo: { manifest, git: { work, pack: packed.pack } }, packFile: packed.file }
  })

  const end = (method: "_acpmux/transfer_commit" | "_acpmux/transfer_abort") =>
    Effect.gen(function* () {
      const { transferId, to } = yield* earlier(() => move)
      const { sessionId } = yield* earlier(() => chat)
      yield* daemon(method, { sessionId, transferId, to: { ...to, sessionId } })
      move = undefined
      staged = undefined
    })
  const abort = end("_acpmux/transfer_abort")

  const freeze = Effect.fnUntraced(function* (to: Address, stock: Stock | null, ahead: PackAhead) {
    const { sessionId } = yield* earlier(() => chat)
    const { interrupt } = yield* earlier(() => described)
    const request = { sessionId, interrupt, carryOn: interrupt, to, direct: true }
    return yield* Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(daemon("_acpmux/transfer_begin", request), (manifest) => {
        move = { transferId: manifest.transferId, to, manifest }
        // The target has not heard of this move yet, so it need not be asked.
        return Effect.onError(restore(stage(manifest, stock, ahead)), () => Effect.ignoreLogged(abort))
      }),
    )
  })

  const begin = Effect.fnUntraced(function* (to: Address, stock: Stock | null) {
    if (stock !== null && described?.isRunning) {
      // A refusal now costs no running turn.
      const { repository, work } = yield* earlier(() => described?.git)
      yield* commonCommits(repository, work, stock)
    }
    const ahead = yield* packAhead(stock)
    const staging = move?.manifest === undefined ? freeze(to, stock, ahead) : stage(move.manifest, stock, ahead)
    staged = yield* Effect.onError(staging, () => (ahead === undefined ? Effect.void : Fiber.interrupt(ahead)))
    return staged.cargo
  })

  const read = Effect.fnUntraced(function* ({ path, offset, length }: PageRef, into?: Buffer) {
    const { cargo, packFile } = yield* earlier(() => staged)
    const { transferId, directory } = cargo.manifest
    if (!filesOf(cargo).some((file) => file.path === path && offset + length <= file.size)) {
      return yield* moveRefusal("move.page", `the move holds no such part of ${path}`)
    }
    if (path === "session.json") {
      const page = yield* daemon("_acpmux/transfer_read", { transferId, path, offset, limit: length })
      return Buffer.from(page.data, "base64")
    }
    const file = yield* earlier(() => (path === packPath ? packFile : directory && join(directory, path)))
    return yield* Effect.scoped(Effect.flatMap(fs.open(file, "read"), (opened) => opened.read(offset, length, into)))
  })

  // The daemon does not see the reads. A move in which nothing is read must still look stalled to it.
  let wasRead = false
  const renew = Effect.suspend(() => {
    const transferId = wasRead ? move?.transferId : undefined
    wasRead = false
    return transferId === undefined ? Effect.void : Effect.ignore(daemon("_acpmux/transfer_renew", { transferId }))
  })
  yield* Effect.forkScoped(Effect.interruptible(Effect.schedule(renew, Schedule.spaced("30 seconds"))))

  return MoveSource.of({
    locate: (key) => step(locate(key)),
    rejoin: (to) => step(rejoin(to)),
    describe: (options) => step(describe(options)),
    estimate: (stock) => step(estimate(stock)),
    begin: (to, stock) => step(begin(to, stock)),
    read: (page, into) => Effect.tap(step(read(page, into)), () => void (wasRead = true)),
    commit: end("_acpmux/transfer_commit"),
    abort,
  })
})
