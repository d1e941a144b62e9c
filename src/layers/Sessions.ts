import { isAbsolute, resolve } from "node:path"
import { isDeepStrictEqual } from "node:util"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { v7 as uuid } from "uuid"
import { isPerson, requireLocalPerson, requirePerson } from "../domain/actor.ts"
import { requireUnfrozen } from "../domain/chatState.ts"
import { type ChatError, InvalidParams } from "../domain/errors.ts"
import { type Entry, mux } from "../domain/events.ts"
import { modeOf, type SessionFile, sessionSchema } from "../domain/sessionFile.ts"
import { asksOnTheWeb, isFreeOption, modeNotAsking } from "../harness/asking.ts"
import { nameForFolder, nameLike, settingsFor } from "../harness/newChat.ts"
import type { ProfileTable } from "../harness/profiles.ts"
import { maySetMode, maySetPolicy, maySetRules } from "../harness/widening.ts"
import { Agents } from "../services/Agents.ts"
import { type Chat, Chats } from "../services/Chats.ts"
import { Feed } from "../services/Feed.ts"
import { FileSystem } from "../services/FileSystem.ts"
import { Profile } from "../services/Profile.ts"
import { Sessions } from "../services/Sessions.ts"
import { Trust } from "../services/Trust.ts"
import { Turns } from "../services/Turns.ts"

type Service = Sessions["Type"]

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const chats = yield* Chats
  const agents = yield* Agents
  const turns = yield* Turns
  const feed = yield* Feed
  const profile = yield* Profile
  const trust = yield* Trust

  const requireFolder = (cwd: string): Effect.Effect<void, InvalidParams> =>
    isAbsolute(cwd)
      ? fs.stat(cwd).pipe(
          Effect.filterOrFail(({ type }) => type === "directory"),
          Effect.mapBoth({
            onFailure: () => new InvalidParams({ message: `there is no folder ${cwd}` }),
            onSuccess: () => undefined,
          }),
        )
      : Effect.fail(new InvalidParams({ message: "cwd must be an absolute path" }))

  const change = (
    chat: Chat,
    decide: (table: ProfileTable, file: SessionFile) => Either.Either<ReadonlyArray<Entry>, ChatError>,
  ): Effect.Effect<void, ChatError> =>
    Effect.gen(function* () {
      // Narrowing must work while config.json is broken too.
      const table = yield* Effect.orElseSucceed(profile.configured, profile.lastGood)
      yield* chat.transact((state) => Either.flatMap(requireUnfrozen(state), () => decide(table, state.file)))
    })

  const quieten = Effect.fnUntraced(function* (chat: Chat) {
    yield* requireUnfrozen(chat.state())
    do {
      for (const { promptId } of chat.state().queue) yield* turns.removeQueued(chat, promptId)
      yield* turns.cancel(chat)
      yield* turns.awaitIdle(chat)
      yield* agents.stop(chat)
    } while (turns.isBusy(chat))
  })

  const purgeTasks = new Set<Effect.Effect<void>>()
  const afterPurge: Service["afterPurge"] = (task) =>
    Effect.zipRight(
      Effect.sync(() => purgeTasks.add(task)),
      Effect.addFinalizer(() => Effect.sync(() => purgeTasks.delete(task))),
    )

  const purge: Service["purge"] = Effect.fnUntraced(function* (chat) {
    if (chat.state().file.movedTo === undefined) yield* quieten(chat)
    yield* chats.purge(chat)
    feed.announcePurge(chat)
    yield* Effect.all(purgeTasks, { discard: true })
  })

  const create: Service["create"] = Effect.fnUntraced(function* (request, actor, inherited) {
    const table = yield* profile.current
    const settings = yield* settingsFor(table, request, actor)
    yield* requireFolder(request.cwd)
    const cwd = inherited === undefined ? resolve(request.cwd) : request.cwd
    if (actor.trustGate) yield* trust.require(cwd, settings.family)
    const now = yield* Clock.currentTimeMillis
    const file: SessionFile = {
      schema: sessionSchema,
      id: uuid(),
      name: request.name ?? (inherited === undefined ? nameForFolder(cwd) : nameLike(inherited.nameHint)),
      cwd,
      status: "idle",
      createdAt: now,
      updatedAt: now,
      ...settings,
      ...(inherited && {
        permissionRules: inherited.rules,
        remoteOrigin: inherited.remoteOrigin || settings.remoteOrigin,
        tags: Object.fromEntries(Object.entries(inherited.tags).map(([key, value]) => [key, { value }])),
      }),
    }
    const install = Effect.flatMap(chats.stage, (staged) =>
      chats.install(staged, file, { exactName: request.name !== undefined }),
    )
    return yield* Effect.acquireUseRelease(
      Effect.scoped(install),
      Effect.fnUntraced(function* (chat) {
        yield* chat.note([mux("created", { harness: file.harness, cwd, client: actor.label })])
        yield* Effect.scoped(agents.use(chat))
        const mode = modeOf(chat.state().file)
        if (actor.control === "web" && !asksOnTheWeb(table, file, mode)) return yield* modeNotAsking(file, mode)
        return chat
      }),
      // Another client may have found the chat by its name, and its prompt must not be lost.
      (chat, exit) =>
        exit._tag === "Success" || turns.isBusy(chat) || chat.state().queue.length > 0 || chat.state().file.turnCount
          ? Effect.void
          : Effect.ignoreLogged(purge(chat)),
    )
  })

  /** A chat whose chosen mode is gone can start only so. Unless it is given another, it must not run in a wider one. */
  const useWithoutChosenMode = Effect.fnUntraced(function* (chat: Chat) {
    const chosen = chat.state().file.modeRequest
    const choose = (modeId: string | undefined) =>
      change(chat, () => Either.right([mux("mode", { modeId: modeId ?? null })]))
    yield* Effect.acquireRelease(choose(undefined), (_, exit) =>
      exit._tag === "Success" ? Effect.void : Effect.zipRight(Effect.ignoreLogged(choose(chosen)), agents.stop(chat)),
    )
    return yield* agents.use(chat)
  })

  const setMode: Service["setMode"] = Effect.fnUntraced(function* (chat, modeId, actor) {
    const table = yield* profile.configured
    yield* maySetMode(table, chat.state().file, modeId, actor)
    const agent = yield* Effect.catchIf(
      agents.use(chat),
      ({ reason }) => reason === "agent.mode_unverified" && chat.state().file.modeRequest !== undefined,
      () => useWithoutChosenMode(chat),
    )
    yield* agent.setMode(modeId)
    yield* change(chat, (_, file) => {
      const restores = file.remoteControlEnded && actor.control === "local" && isPerson(actor)
      const restored = restores && asksOnTheWeb(table, file, modeId) ? [mux("remote_control_restored")] : []
      return Either.right([mux("mode", { modeId }), ...restored])
    })
  }, Effect.scoped)

  const setOption: Service["setOption"] = Effect.fnUntraced(function* (chat, id, value, actor) {
    if (id === "mode") return yield* setMode(chat, String(value), actor)
    if (!isFreeOption(id)) {
      if (actor.control === "web") return yield* modeNotAsking(chat.state().file, `${id}=${value}`)
      yield* requirePerson(actor, `set the option ${id}`)
    }
    yield* (yield* agents.use(chat)).setOption(id, value)
    yield* change(chat, (_, { optionRequests }) =>
      Either.right([
        id === "model"
          ? mux("model", { model: String(value) })
          : mux("config", { optionRequests: { ...optionRequests, [id]: value } }),
      ]),
    )
  }, Effect.scoped)

  return Sessions.of({
    create,
    close: (chat) =>
      Effect.zipRight(
        quieten(chat),
        change(chat, () => Either.right([mux("status", { status: "closed" })])),
      ),
    purge,
    afterPurge,
    tag: Effect.fnUntraced(function* (chat, { set = {}, remove = [], ttlSeconds }, actor) {
      // A handoff adopts the chat that carries its key.
      if (Object.hasOwn(set, "handoffKey")) yield* requireLocalPerson(actor, "set the tag handoffKey")
      const now = yield* Clock.currentTimeMillis
      const expiresAt = ttlSeconds === undefined ? undefined : now + ttlSeconds * 1000
      yield* change(chat, (_, { tags = {} }) => {
        const kept = Object.entries(tags).filter(
          ([key, tag]) => !remove.includes(key) && (tag.expiresAt ?? Infinity) > now,
        )
        const added = Object.entries(set).map(([key, value]) => [key, { value, expiresAt }])
        return Either.right([mux("tags", { tags: Object.fromEntries([...kept, ...added]) })])
      })
    }),
    setPolicy: (chat, policy, actor) =>
      change(chat, (table, file) =>
        Either.map(maySetPolicy(table, file, policy, actor), () => [mux("policy", { policy })]),
      ),
    setRules: (chat, rules, actor) =>
      change(chat, (table, file) =>
        Either.map(maySetRules(table, file, rules, actor), () => [mux("rules", { rules: rules ?? null })]),
      ),
    setMode,
    setOption,
    offerMcpServers: Effect.fnUntraced(function* (chat, mcpServers, actor) {
      if (mcpServers.length === 0) return
      yield* requireLocalPerson(actor, "give an agent MCP servers")
      if (isDeepStrictEqual(mcpServers, chat.state().file.mcpServers)) return
      yield* chat.amend(() => Effect.succeed({ mcpServers }))
      if (!turns.isBusy(chat)) yield* agents.stop(chat)
    }),
    setDraft: (chat, text) =>
      chat.amend((state) => Effect.as(requireUnfrozen(state), { composerDraft: text || undefined })),
    markRead: Effect.fnUntraced(function* (chat) {
      if (chat.state().file.unread) yield* Effect.ignoreLogged(chat.amend(() => Effect.succeed({ unread: false })))
    }),
  })
})

export const layer: Layer.Layer<Sessions, never, FileSystem | Chats | Agents | Turns | Feed | Profile | Trust> =
  Layer.effect(Sessions, make)
