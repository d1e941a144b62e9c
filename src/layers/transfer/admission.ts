// Whether a chat may come here, and as what. Nothing in this file writes.
import { isAbsolute, join } from "node:path"
import * as Effect from "effect/Effect"
import { type Actor, requirePerson } from "../../domain/actor.ts"
import { checkFiles, quoted, readEpoch, readSessionFile } from "../../domain/bundle.ts"
import { InvalidParams } from "../../domain/errors.ts"
import { isValidName, type SessionFile } from "../../domain/sessionFile.ts"
import { CwdMissing, type Guard, type Manifest, refusal, transferSchema } from "../../domain/transfer.ts"
import { configuredProfile, isOwnStore, storeAt } from "../../harness/guardRules.ts"
import { guardedFamily } from "../../harness/profiles.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { OutsideChats } from "../../services/OutsideChats.ts"
import { Profile } from "../../services/Profile.ts"
import { type Folders, TransferGuard } from "../../services/TransferGuard.ts"
import { findStores, storeOf } from "../agentStores.ts"
import type { Receive } from "./receives.ts"
import { staging as openStaging } from "./staging.ts"

type Move = Pick<Receive, "manifest" | "epoch" | "guard">

interface Placement {
  readonly cwd?: string | undefined
  readonly name?: string | undefined
}

/** Only a `web` receive gives the chat nothing that an agent could not give itself. */
export const requireReceiver = (guard: Guard | undefined, actor: Actor) =>
  guard?.control === "web" ? Effect.void : requirePerson(actor, "take in a chat that keeps its own permissions")

export const admission = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const profile = yield* Profile
  const chats = yield* Chats
  const outside = yield* OutsideChats
  const guards = yield* TransferGuard
  const staging = yield* openStaging

  /** The moved-away copy that the chat would replace. */
  const copyOf = Effect.fnUntraced(function* ({ sessionId }: Manifest, epoch: number) {
    const copy = yield* chats.get(sessionId)
    const state = copy?.state()
    if (state !== undefined && state.file.movedTo === undefined) {
      const problem =
        state.moving === null
          ? "this chat is already live on the receiving side"
          : "this chat is still in an earlier move on the receiving side. Run that move again to settle it"
      return yield* refusal("transfer.exists", problem)
    }
    // An id goes before a name in every lookup, so the chat would take the other one's prompts.
    if ((yield* chats.all).some((chat) => chat !== copy && chat.state().file.name === sessionId)) {
      return yield* refusal("transfer.exists", "the chat's id is the name of another chat on the receiving side")
    }
    const left = Math.max(state?.file.epoch ?? 0, (yield* staging.departureOf(sessionId))?.epoch ?? 0)
    if (left > 0 && epoch <= left) {
      const message = `this bundle has epoch ${epoch}, and the chat has since moved on from here with epoch ${left}`
      return yield* refusal("transfer.stale_epoch", message, { epoch: left })
    }
    return copy
  })

  const requireOpen = Effect.fnUntraced(function* ({ sessionId, transferId }: Manifest) {
    if (yield* staging.isForgotten(transferId)) {
      return yield* refusal("transfer.forgotten", "this move was given up. Start a new one")
    }
    if (yield* staging.isMarkedLanded(sessionId, transferId)) {
      return yield* refusal("transfer.forgotten", "this move has landed here before, and cannot land again")
    }
  })

  /** The checks of a receive, in the order of the wire contract. */
  const admitMove = Effect.fnUntraced(function* (
    manifest: Manifest,
    requested: unknown,
    folders: Folders,
    actor: Actor,
  ) {
    const guard = requested === undefined ? undefined : yield* guards.admit(requested, folders)
    yield* requireReceiver(guard, actor)
    if (manifest.schema !== transferSchema) {
      return yield* refusal("transfer.schema", `this acpmux takes ${transferSchema}, not ${quoted(manifest.schema)}`)
    }
    if (!isValidName(manifest.sessionId)) return yield* new InvalidParams({ message: "sessionId is too long" })
    const epoch = yield* readEpoch(manifest.epoch)
    yield* copyOf(manifest, epoch)
    yield* configuredProfile(yield* profile.current, manifest.session.harness)
    yield* checkFiles(manifest.files)
    if (guard !== undefined) yield* guards.checkManifest(guard, manifest)
    yield* requireOpen(manifest)
    const move: Move = { manifest, epoch, guard }
    return move
  })

  const asSent = Effect.fnUntraced(function* (file: SessionFile, folders: Folders) {
    const { family } = yield* configuredProfile(yield* profile.current, file.harness)
    const { cwd } = file
    const found = isAbsolute(cwd) ? yield* Effect.orElseSucceed(fs.stat(cwd), () => undefined) : undefined
    if (found?.type === "directory") return { file: { ...file, family, cwd: yield* fs.realPath(cwd) }, notes: [] }
    if (found === undefined && isAbsolute(cwd) && folders === "planned") return { file: { ...file, family }, notes: [] }
    return yield* new CwdMissing({ message: `there is no folder ${quoted(cwd)} here. Choose one with --cwd`, cwd })
  })

  const requireFreeName = Effect.fnUntraced(function* (name: string, sessionId: string) {
    const isTaken = (chat: Chat): boolean => chat.id !== sessionId && [chat.id, chat.state().file.name].includes(name)
    if (isValidName(name) && !(yield* chats.all).some(isTaken)) return
    return yield* new InvalidParams({ message: `the name ${quoted(name)} is taken or not valid on the receiving side` })
  })

  /** Where the bundle's stores go, and which of the moved-away copy's they replace. */
  const placeStores = Effect.fnUntraced(function* (
    { manifest, guard }: Move,
    file: SessionFile,
    copy: Chat | undefined,
  ) {
    const { agentSessionId } = file
    const agent = storeOf(home, yield* profile.current, file)
    const sent = manifest.files.filter(({ path, size }) => size > 0 && isOwnStore(file, path))
    if (agent === undefined || agentSessionId === undefined || sent.length === 0) return undefined
    const { travel } = agent

    const present = yield* findStores(fs, agent, agentSessionId)
    if (present.length > 0 && copy?.state().file.agentSessionId !== agentSessionId) {
      if (guard === undefined) return undefined
      const message =
        `the agent's session already exists on the receiving side, and belongs to no copy of this chat: ${join(agent.home, present[0] ?? "")}. ` +
        "If both daemons use that very file, move the chat with --control none. If it is left over, put it elsewhere"
      return yield* refusal("transfer.session", message)
    }
    if (copy !== undefined && present.length > 0) yield* outside.requireNoOtherWriter(copy.state().file)
    const leftBytes = (yield* staging.departureOf(file.id))?.storeBytes
    const earlier = yield* Effect.forEach(present, (name) =>
      Effect.map(fs.lstat(join(agent.home, name)), ({ size }) => ({
        path: join(agent.home, name),
        changed: size !== leftBytes,
      })),
    )

    const lastPlace = present.find((name) => travel.storePath.test(name))
    const files = sent.map(({ path, size }) => ({
      path,
      size,
      travel,
      agentSessionId,
      target: join(agent.home, travel.destination(storeAt(travel, path) ?? "", file.cwd, lastPlace)),
    }))
    if (new Set(files.map(({ target }) => target)).size < files.length) {
      return yield* refusal("transfer.native", "the bundle holds the agent's store more than once")
    }
    return { files, earlier }
  })

  /** The checks of a finish. */
  const admitChat = Effect.fnUntraced(function* (
    move: Move,
    json: unknown,
    { cwd, name }: Placement,
    folders: Folders,
  ) {
    const { manifest, guard } = move
    const read = yield* readSessionFile(json)
    const sent = { ...read, cwd: cwd ?? read.cwd, name: name ?? (isValidName(read.name) ? read.name : "chat") }
    const { file, notes } = guard ? yield* guards.session(guard, manifest, sent, folders) : yield* asSent(sent, folders)
    if (file.id !== manifest.sessionId || file.harness !== manifest.session.harness) {
      return yield* refusal("transfer.schema", "session.json names another chat or agent than the manifest does")
    }
    const copy = yield* copyOf(manifest, move.epoch)
    yield* requireOpen(manifest)
    if (guard !== undefined && copy !== undefined && !(yield* guards.covers(guard.roots, copy.state().file.cwd))) {
      const message =
        "the receiving side has an earlier copy of this chat in a folder outside the roots. Add that folder with --root"
      return yield* refusal("transfer.exists", message)
    }
    if (name !== undefined) yield* requireFreeName(name, file.id)
    const stores = yield* Effect.catchTag(placeStores(move, file, copy), "FileError", ({ message }) =>
      refusal("transfer.native", `the agent's folder cannot be read: ${message}`),
    )
    const isPrimed = guard !== undefined && stores === undefined && (file.turnCount ?? 0) > 0
    const priming = "No store of the agent travels, so it starts fresh and is told the chat so far."
    const family = guardedFamily(yield* profile.current, file)
    return { file, family, stores, replacesCopy: copy !== undefined, notes: isPrimed ? [...notes, priming] : notes }
  })

  return { admitMove, admitChat }
})
