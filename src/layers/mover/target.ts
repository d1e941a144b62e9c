// The target of a move, beside its daemon.
import { mkdir, rmdir } from "node:fs/promises"
import { hostname } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { digText } from "../../domain/json.ts"
import {
  type Cargo,
  type MoveId,
  moveRefusal,
  type Outline,
  outOfOrder,
  type PageRef,
  packPath,
  type Wishes,
} from "../../domain/move.ts"
import { contains, upFrom } from "../../domain/paths.ts"
import { shellQuote } from "../../domain/text.ts"
import { refusal } from "../../domain/transfer.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { MoveTarget } from "../../services/Mover.ts"
import { prepareArrival } from "../git/arrive.ts"
import { type Destination, inspectDestination, stockOf } from "../git/destination.ts"
import { isTop, onDisk, repositoryAt } from "../git/repository.ts"
import { type Appender, makeAppender } from "./appender.ts"
import { type Daemon, earlier, machineId, packFileFor, refuseOutside, stepper } from "./ends.ts"
import { lookAtOldFolder } from "./homecoming.ts"
import { exclusively, keepLanding, recordLanding, settleLanding } from "./journal.ts"
import { canonical } from "./paths.ts"
import { chooseSite, type Sender, type Site } from "./placement.ts"

interface Preparation extends Site {
  readonly outline: Outline
  readonly name: string | undefined
  readonly inspected: Destination | undefined
}

/** Since the folder was chosen, another move may have put a link on the way to it. */
const refuseRedirected = (top: string) =>
  Effect.flatMap(canonical(top), (real) =>
    real === top ? Effect.void : moveRefusal("move.folder", `${top} has come to lead somewhere else`),
  )

interface Reception {
  readonly cargo: Cargo
  readonly receiveId: string
  readonly directory: string
  readonly packFile: string
  readonly append: Appender
}

/** `expected` names a chat that is about to be fetched with its work. */
export const localTarget = Effect.fnUntraced(function* (daemon: Daemon, sender: Sender, expected?: string) {
  const fs = yield* FileSystem
  const step = yield* stepper
  const limits = sender.kind === "guest" ? sender.limits : undefined

  const guess = yield* Effect.forkScoped(
    Effect.interruptible(expected === undefined ? Effect.succeed(undefined) : lookAtOldFolder(daemon, expected)),
  )
  let prepared: Preparation | undefined
  let reception: Reception | undefined
  /** The folders made for this move, innermost first. */
  const made: Array<string> = []

  const makeFolder = (path: string) =>
    onDisk(async () => {
      const first = await mkdir(path, { recursive: true })
      made.unshift(...upFrom(path).filter((folder) => first !== undefined && contains(first, folder)))
    })
  const removeEmptyFolders = Effect.suspend(() =>
    Effect.forEach(made.splice(0), (folder) => Effect.ignore(onDisk(() => rmdir(folder))), { discard: true }),
  )

  /** The daemon takes any prefix for an id, and its refusal of an ambiguous one would name other chats. */
  const statusOf = (request: { readonly sessionId: string; readonly transferId?: string }) =>
    Effect.catchTag(daemon("_acpmux/transfer_status", request), "AmbiguousSession", () => Effect.succeed(undefined))

  const recall = Effect.fnUntraced(function* (move: MoveId) {
    const settled = yield* settleLanding(daemon, move.sessionId)
    if ((yield* statusOf(move))?.landed) return "landed"
    return settled === move.transferId ? "forgotten" : "open"
  }, exclusively)

  /** The closed copy that the chat left here, if any. */
  const findCopy = Effect.fnUntraced(function* (sessionId: string) {
    const status = yield* statusOf({ sessionId })
    if (status?.session?.sessionId !== sessionId) return undefined
    if (limits !== undefined) {
      const { state } = yield* daemon("_acpmux/transfer_status", { sessionId, roots: limits.roots })
      if (state === "absent") return yield* refusal("transfer.exists", "a chat with this id cannot be received here")
    }
    if (status.state === "moving") {
      const there = shellQuote(digText(status.to, "host") ?? digText(status.to, "socket") ?? "HOST")
      const message = `the chat's earlier move to ${there} was never settled. Run that command again first.`
      return yield* moveRefusal("move.unsettled", message)
    }
    return status.state === "moved" ? status.session : undefined
  })

  const prepare = Effect.fnUntraced(function* (outline: Outline, wishes: Wishes) {
    if (reception !== undefined) return yield* outOfOrder()
    const { plan, work } = outline
    const { sessionId } = plan.manifest
    yield* exclusively(settleLanding(daemon, sessionId))
    const site = yield* chooseSite(outline, wishes, sender, yield* findCopy(sessionId))
    const { cwd, top, guard } = site
    const { name } = wishes
    const check = daemon("_acpmux/transfer_check", { ...plan, guard, cwd, name, createsCwd: true })
    const guessed = yield* Fiber.join(guess)
    const looked = guessed?.sessionId === sessionId && guessed.repository.top === top ? guessed : undefined
    const inspect = Effect.gen(function* () {
      if (work === null) return { inspected: undefined, stock: null }
      if (limits !== undefined && isTop(top)) yield* refuseOutside(yield* repositoryAt(top), limits)
      const inspected = yield* inspectDestination(top, work, sessionId, looked)
      return { inspected, stock: yield* stockOf(inspected, work) }
    })
    // Before the guard has passed a folder, git looks at it only for its owner, or if it is the one that the chat left.
    const [{ notes }, inspection] = yield* Effect.all([check, Effect.either(inspect)], {
      concurrency: sender.kind === "owner" || looked !== undefined ? 2 : 1,
    })
    const { inspected, stock } = yield* inspection
    prepared = { ...site, outline, name, inspected }
    return { cwd, guard: guard ?? null, stock, notes, isGuest: sender.kind === "guest" }
  })

  const hasGrown = Effect.unsafeMakeLatch(false)
  /** Has the daemon check the chat while it arrives. That only saves time, so finish is left to report any fault. */
  const precheck = (receiveId: string, { outline, cwd }: Preparation) =>
    hasGrown.await.pipe(
      Effect.zipRight(hasGrown.close),
      Effect.zipRight(daemon("_acpmux/transfer_precheck", { receiveId, cwd, sessionFile: outline.plan.sessionFile })),
      Effect.forever,
      Effect.ignore,
      Effect.interruptible,
      Effect.forkScoped,
    )

  const receive = Effect.fnUntraced(function* (cargo: Cargo) {
    const preparation = yield* earlier(() => prepared)
    const { outline, top, guard } = preparation
    const { manifest, git } = cargo
    if (manifest.sessionId !== outline.plan.manifest.sessionId || (git === null) !== (outline.work === null)) {
      return yield* moveRefusal("move.protocol", "what was sent is not what was described")
    }
    yield* exclusively(Effect.zipRight(refuseRedirected(top), makeFolder(top)))
    const received = yield* daemon("_acpmux/transfer_receive", { manifest, guard, resume: true })
    const directory = yield* earlier(() => received.directory)
    const packFile = yield* packFileFor(`${manifest.sessionId}@in`, git?.pack.sha256 ?? "")
    const held = { ...received.held, [packPath]: (yield* ifExists(fs.stat(packFile)))?.size ?? 0 }
    reception = { cargo, receiveId: received.receiveId, directory, packFile, append: makeAppender(cargo, held) }
    yield* precheck(received.receiveId, preparation)
    return held
  })

  const write = Effect.fnUntraced(function* (page: PageRef, bytes: Buffer) {
    const { directory, packFile, append } = yield* earlier(() => reception)
    const opened = fs.open(page.path === packPath ? packFile : join(directory, page.path), "write")
    yield* append(page, Effect.scoped(Effect.flatMap(opened, (file) => file.write(page.offset, bytes))))
    if (page.offset > 0) yield* hasGrown.open
  })

  const finish = Effect.fnUntraced(function* ({ receiveId, cargo: { manifest } }: Reception) {
    const { cwd, top, name } = yield* earlier(() => prepared)
    // The work may have put a link on the way to the chat's folder.
    if (!contains(top, yield* canonical(cwd))) return yield* refusal("transfer.cwd", `${cwd} leads out of ${top}`)
    yield* makeFolder(cwd)
    const from = { sessionId: manifest.sessionId, ...(sender.kind === "fetched" && { host: sender.host }) }
    return yield* daemon("_acpmux/transfer_finish", { receiveId, cwd, name, from, holdUntrusted: true })
  })

  const land = Effect.gen(function* () {
    const received = yield* earlier(() => reception)
    const { top, guard, inspected } = yield* earlier(() => prepared)
    const { cargo, packFile } = received
    const { sessionId, transferId } = cargo.manifest
    // No page may change a file after its checksum has been taken.
    reception = undefined
    yield* refuseRedirected(top)
    if (cargo.git === null) return { chat: yield* finish(received), files: null }

    yield* settleLanding(daemon, sessionId)
    const isTrusted = sender.kind === "owner" || (sender.kind === "fetched" && guard?.control !== "web")
    const arrival = yield* prepareArrival({ top, sessionId, packFile, isTrusted, inspected, ...cargo.git }).pipe(
      Effect.ensuring(Effect.ignoreLogged(fs.remove(packFile))),
    )
    const { snapshot, lineage } = cargo.git.work
    const entry = yield* recordLanding({
      sessionId,
      transferId,
      checkout: arrival.checkout,
      work: { snapshot, lineage },
    })
    const chat = yield* Effect.zipRight(arrival.apply, finish(received)).pipe(
      Effect.onError(() => Effect.ignoreLogged(settleLanding(daemon, sessionId))),
    )
    yield* keepLanding(entry, arrival.repository)
    return { chat, files: { recoveryRef: arrival.recoveryRef ?? null, steering: arrival.steering } }
  }).pipe(Effect.scoped, exclusively)

  const forget = Effect.fnUntraced(function* (move: MoveId) {
    reception = undefined
    const { landed } = yield* daemon("_acpmux/transfer_forget", move)
    yield* settleLanding(daemon, move.sessionId)
    yield* packFileFor(`${move.sessionId}@in`, "")
    if (!landed) yield* removeEmptyFolders
    return landed
  }, exclusively)

  return MoveTarget.of({
    address: step(Effect.map(machineId, (key) => ({ key, host: hostname() }))),
    recall: (move) => step(recall(move)),
    prepare: (outline, wishes) => step(prepare(outline, wishes)),
    receive: (cargo) => step(receive(cargo)),
    write: (page, bytes) => step(write(page, bytes)),
    land: step(land),
    forget: (move) => step(forget(move)),
  })
})
