// An adopted chat takes its store's id for its own, so the id that `ls --all` printed goes on working.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type { Actor } from "../../domain/actor.ts"
import type { Adoption } from "../../domain/brief/digest.ts"
import { AgentFailed, AmbiguousSession, SessionNotFound } from "../../domain/errors.ts"
import { mux } from "../../domain/events.ts"
import { type SessionFile, sessionSchema } from "../../domain/sessionFile.ts"
import { settingsFor } from "../../harness/newChat.ts"
import { type ProfileTable, profileNamed, resolveProfile } from "../../harness/profiles.ts"
import { harnessOf } from "../../harness/registry.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { OutsideChats } from "../../services/OutsideChats.ts"
import { Profile } from "../../services/Profile.ts"
import { storeOf } from "../agentStores.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { type Found, makeCatalogue } from "./catalogue.ts"
import { digestStore, findStoreFile, hasPromptBetween } from "./storeFiles.ts"
import { otherWriter } from "./writers.ts"

type Service = OutsideChats["Type"]

const fileOf = (chat: Chat): SessionFile => chat.state().file
const idsOf = (chat: Chat): Array<string> => [chat.id, fileOf(chat).agentSessionId ?? chat.id]

/** A chat can be continued elsewhere while its own agent's ACP adapter is not even installed. */
function withProfile(table: ProfileTable, name: string, family: string): ProfileTable {
  const argv = harnessOf(family)?.argv ?? [family]
  const profile = profileNamed(table, name) ?? { name, family, argv }
  return { config: table.config, profiles: [profile] }
}

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const profile = yield* Profile
  const chats = yield* Chats
  const catalogue = yield* makeCatalogue
  const lockId = makeKeyedLock()

  const currentTable = Effect.orElseSucceed(profile.configured, profile.lastGood)
  const real = (path: string): Effect.Effect<string> => Effect.orElseSucceed(fs.realPath(path), () => path)

  const unheld = Effect.fnUntraced(function* (prefix: string) {
    const held = new Set((yield* chats.all).flatMap(idsOf))
    const accepts = (id: string): boolean => id.startsWith(prefix) && !held.has(id)
    return yield* catalogue.open(yield* catalogue.search(yield* currentTable, accepts))
  })

  const isIn = (cwd: string): Effect.Effect<(other: string) => boolean> =>
    Effect.map(real(cwd), (realCwd) => (other) => other === cwd || other === realCwd)

  const install = Effect.fnUntraced(function* ({ chat: outside, entry: storeFile }: Found, actor: Actor) {
    const { id, family, cwd, firstPrompt, updatedAt } = outside
    const { harness } = storeFile
    const already = yield* chats.get(id)
    if (already !== undefined) return already
    const settings = yield* settingsFor(withProfile(yield* profile.current, harness, family), { cwd, harness }, actor)
    const digest = yield* digestStore(fs, storeFile)
    const file: SessionFile = {
      ...settings,
      schema: sessionSchema,
      id,
      name: `${family}-${id.slice(0, 8)}`,
      cwd,
      status: "idle",
      createdAt: yield* Clock.currentTimeMillis,
      updatedAt,
      agentSessionId: id,
      title: firstPrompt,
      turnCount: digest.prompts,
    }
    // In the log, the history travels with the chat, and outlasts the agent's clean-up of old stores.
    const adoption: Adoption = { schema: "acpmux.adoption.v1", agentSessionId: id, storeBytes: storeFile.size, digest }
    return yield* chats.install(yield* chats.stage, file, { exactName: false }).pipe(
      Effect.tap((chat) => chat.record(mux("adopted", adoption))),
      Effect.uninterruptible,
    )
  }, Effect.scoped)

  const adoptFound = (found: Found, actor: Actor) => lockId(found.chat.id)(install(found, actor))

  const adopt: Service["adopt"] = Effect.fn("OutsideChats.adopt")(function* (key, actor) {
    const own = yield* Effect.either(chats.find(key))
    const chat = Either.getOrUndefined(own)
    const isExact = chat !== undefined && (chat.id === key || fileOf(chat).name === key)
    if (isExact || actor.control !== "local" || (Either.isLeft(own) && own.left._tag !== "SessionNotFound")) {
      return yield* own
    }
    const { found: outside, passedOver } = yield* unheld(key)
    const holders = chat ? [chat] : (yield* chats.all).filter((each) => fileOf(each).agentSessionId?.startsWith(key))
    const names = [...holders.map((each) => fileOf(each).name), ...outside.map((found) => found.chat.id)]
    if (names.length > 1) {
      const message = `"${key}" matches ${names.length} chats, such as ${names.slice(0, 5).join(", ")}. Type more of it.`
      return yield* new AmbiguousSession({ message })
    }
    if (names.length === 0 && passedOver.length === 1) {
      return yield* new SessionNotFound({ message: `no session matches "${key}": ${passedOver[0]}` })
    }
    return holders[0] ?? (outside[0] === undefined ? yield* own : yield* adoptFound(outside[0], actor))
  })

  const newestIn: Service["newestIn"] = Effect.fn("OutsideChats.newestIn")(function* (cwd, exceptHarness, actor) {
    const { family: exceptFamily } = yield* resolveProfile(yield* profile.current, exceptHarness)
    const isHere = yield* isIn(cwd)
    const all = yield* chats.all
    const entries = yield* catalogue.search(yield* currentTable, () => true)
    const entryOf = new Map(entries.map((entry) => [entry.id, entry]))
    const held = new Set(all.flatMap(idsOf))
    const candidates = all.filter((chat) => {
      const { family, harness, turnCount, movedTo, ...file } = fileOf(chat)
      return isHere(file.cwd) && (family ?? harness) !== exceptFamily && turnCount && movedTo === undefined
    })
    // When each was last talked to, here or in the agent's own CLI. A rename, an adoption or bookkeeping is no talk.
    const own = yield* Effect.forEach(
      candidates,
      Effect.fnUntraced(function* (chat) {
        const { turn, file } = chat.state()
        const here = turn?.startedAt ?? file.lastTurn?.endedAt
        const entry = entryOf.get(file.agentSessionId ?? "")
        const isOutside =
          entry !== undefined &&
          (here === undefined ||
            (yield* Effect.orElseSucceed(hasPromptBetween(fs, entry, here, Infinity), () => false)))
        return { chat, talkedAt: isOutside ? Math.floor(entry.modifiedAt) : (here ?? 0) }
      }),
    )
    const [newest] = own.sort((a, b) => b.talkedAt - a.talkedAt)
    const newer = entries.filter(
      ({ id, family, modifiedAt }) =>
        family !== exceptFamily && !held.has(id) && modifiedAt > (newest?.talkedAt ?? -Infinity),
    )
    // Only a file's opening names its folder, so a few are opened at a time.
    for (const some of Arr.chunksOf(newer, 8)) {
      const found = (yield* catalogue.open(some)).found.find(({ chat }) => isHere(chat.cwd))
      if (found !== undefined) return { chat: yield* adoptFound(found, actor), talkedAt: found.chat.updatedAt }
    }
    if (newest !== undefined) return newest
    return yield* new SessionNotFound({
      message: `no agent other than ${exceptFamily} has a chat in ${cwd}. List the chats, and name one: acpmux ls --all`,
    })
  })

  const requireNoOtherWriter: Service["requireNoOtherWriter"] = Effect.fnUntraced(function* (file) {
    const { agentSessionId, agentIsBlank, cwd, name, family } = file
    const store = storeOf(home, profile.lastGood(), file)
    if (store === undefined || agentSessionId === undefined || agentIsBlank) return
    const title = harnessOf(family)?.title ?? "its agent"
    const inUse = (message: string): AgentFailed => new AgentFailed({ reason: "agent.session_in_use", message })
    const pid = yield* Effect.mapError(otherWriter(fs, store, agentSessionId, cwd), ({ message }) =>
      inUse(`cannot tell whether ${name} is open in ${title}: ${message}`),
    )
    if (pid === undefined) return
    return yield* inUse(
      `${name} is open in ${title} (process ${pid}), and a second writer would split its history. ` +
        `Exit that program and try again, or leave it open and run: acpmux continue ${name} --to AGENT`,
    )
  })

  /** Asked before every prompt, so a store is searched for only once. */
  const storePaths = new Map<string, string>()

  const wentOnOutside: Service["wentOnOutside"] = Effect.fnUntraced(
    function* (file) {
      const { agentSessionId, lastTurn } = file
      const store = storeOf(home, profile.lastGood(), file)
      if (store === undefined || agentSessionId === undefined || lastTurn?.endedAt === undefined) return false
      const found = yield* findStoreFile(fs, store, agentSessionId, storePaths.get(agentSessionId))
      if (found === undefined) return false
      storePaths.set(agentSessionId, found.path)
      return yield* hasPromptBetween(fs, found, lastTurn.endedAt, yield* Clock.currentTimeMillis)
    },
    Effect.orElseSucceed(() => false),
  )

  return OutsideChats.of({
    list: Effect.fnUntraced(function* (cwd) {
      const isHere = cwd === undefined ? () => true : yield* isIn(cwd)
      return (yield* unheld("")).found.map(({ chat }) => chat).filter((chat) => isHere(chat.cwd))
    }),
    adopt,
    newestIn,
    requireNoOtherWriter,
    wentOnOutside,
  })
})

export const layer: Layer.Layer<OutsideChats, never, FileSystem | Home | Profile | Chats> = Layer.effect(
  OutsideChats,
  make,
)
