// The catalogue of chats. They load in the background, so a large home does not delay the first answer.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { requireUnfrozen } from "../../domain/chatState.ts"
import {
  AmbiguousSession,
  InvalidParams,
  SessionNotFound,
  type StorageFailed,
  storageFailed,
} from "../../domain/errors.ts"
import { mux } from "../../domain/events.ts"
import { isValidName } from "../../domain/sessionFile.ts"
import { abbreviate, plural } from "../../domain/text.ts"
import { type Chat, type ChatListener, Chats } from "../../services/Chats.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Profile } from "../../services/Profile.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { writeStored } from "../storedJson.ts"
import { openFolders } from "./folders.ts"
import { type ChatStore, openChat, type StoredChat } from "./openChat.ts"

type Service = Chats["Type"]

const nameOf = (chat: Chat): string => chat.state().file.name

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const folders = yield* Effect.mapError(openFolders(fs, join(home.directory, "sessions")), storageFailed)
  const ids = new Set(folders.ids)
  const chats = new Map<string, StoredChat>()
  const failures = new Map<string, StorageFailed>()
  const listeners = new Set<ChatListener>()
  const restless = new Set<StoredChat>()
  const lockId = makeKeyedLock()
  const lockNames = Effect.unsafeMakeSemaphore(1).withPermits(1)

  yield* Effect.addFinalizer(() => Effect.forEach(restless, ({ rest }) => rest, { concurrency: 8, discard: true }))
  const fork = yield* FiberSet.makeRuntime()

  const store: ChatStore = {
    fs,
    segmentBytes: (yield* Profile).lastGood().config.store?.segmentBytes ?? 8 * 2 ** 20,
    onRecords(chat, records) {
      for (const listener of listeners) listener(chat, records)
      if (restless.has(chat)) return
      restless.add(chat)
      const quiet = Effect.zipRight(
        chat.until(({ turn }) => turn === null),
        Effect.sleep("250 millis"),
      )
      fork(Effect.andThen(quiet, () => Effect.uninterruptible(restless.delete(chat) ? chat.rest : Effect.void)))
    },
  }

  const load = (id: string): Effect.Effect<StoredChat, StorageFailed> =>
    Effect.tapBoth(openChat(store, id, folders.pathOf(id)), {
      onFailure: (failure) => Effect.sync(() => failures.set(id, failure)),
      onSuccess: (chat) => Effect.sync(() => chats.set(id, chat) && failures.delete(id)),
    })

  /** A chat that could not be read is tried again, so a repair needs no restart. */
  const get = (id: string): Effect.Effect<StoredChat | undefined, StorageFailed> =>
    Effect.suspend(() =>
      chats.has(id) || !ids.has(id)
        ? Effect.succeed(chats.get(id))
        : lockId(id)(Effect.suspend(() => (chats.has(id) ? Effect.succeed(chats.get(id)) : load(id)))),
    )

  const loadAll = (some: Iterable<string>): Effect.Effect<void> =>
    Effect.forEach(some, (id) => Effect.ignore(get(id)), { concurrency: 8, discard: true })
  const loading = fork(loadAll(folders.ids))
  const loaded = Effect.flatMap(Fiber.await(loading), () => loadAll([...failures.keys()]))

  const find: Service["find"] = Effect.fnUntraced(function* (key) {
    const byId = yield* get(key)
    if (byId !== undefined) return byId
    yield* loaded
    const near = [...chats.values()].filter((chat) => chat.id.startsWith(key) || nameOf(chat).startsWith(key))
    const exact = near.filter((chat) => nameOf(chat) === key)
    const [only, ...others] = exact.length > 0 ? exact : near
    if (only !== undefined && others.length === 0) return only
    if (only !== undefined) {
      const some = [only, ...others.slice(0, 4)].map((chat) => (exact.length > 0 ? chat.id : nameOf(chat)))
      return yield* new AmbiguousSession({
        message: `"${key}" matches ${others.length + 1} chats, such as ${some.join(", ")}. Type more of it.`,
      })
    }
    const hint =
      failures.size > 0
        ? `${plural(failures.size, "chat")} could not be read: acpmux doctor`
        : "List the chats: acpmux ls --all"
    return yield* new SessionNotFound({ message: `no session matches "${abbreviate(key, 100)}". ${hint}` })
  })

  function claimName(id: string, wanted: string, exact: boolean): Either.Either<string, InvalidParams> {
    const refuse = (message: string): Either.Either<string, InvalidParams> =>
      Either.left(new InvalidParams({ message }))
    if (!isValidName(wanted)) return refuse("a name is 1 to 80 letters, digits, _ . or -, and starts with none of . -")
    const taken = new Set([...chats.values()].filter((chat) => chat.id !== id).map(nameOf))
    const isFree = (name: string): boolean => !taken.has(name) && (name === id || !ids.has(name))
    if (isFree(wanted)) return Either.right(wanted)
    if (exact) return refuse(`a chat named ${wanted} exists. Choose another name, or prompt it: acpmux send ${wanted}`)
    for (let number = 2; ; number++) {
      const name = `${wanted.slice(0, 72)}-${number}`
      if (isFree(name)) return Either.right(name)
    }
  }

  const install: Service["install"] = Effect.fnUntraced(
    function* (staged, file, { exactName }) {
      const { id } = file
      if (!isValidName(id)) return yield* new InvalidParams({ message: "a chat's id must be a plain file name" })
      const name = yield* claimName(id, file.name, exactName)
      const previous = yield* get(id)
      yield* Effect.mapError(fs.syncDirectory(join(staged, "events")), storageFailed)
      yield* writeStored(fs, join(staged, "session.json"), { ...file, name } as typeof file)
      const move = Effect.mapError(folders.install(staged, id, previous !== undefined), storageFailed)
      yield* previous?.retire(move) ?? move
      chats.delete(id)
      ids.add(id)
      // It is installed by now, so a passing read error must not be reported as if it were not.
      const chat = yield* Effect.retry(lockId(id)(load(id)), { times: 2 })
      for (const listener of listeners) listener(chat, [])
      return chat
    },
    (installing) => Effect.zipRight(loaded, lockNames(Effect.uninterruptible(installing))),
  )

  return Chats.of({
    find,
    get,
    all: Effect.map(loaded, () =>
      [...chats.values()].sort((a, b) => b.state().file.updatedAt - a.state().file.updatedAt || (a.id < b.id ? 1 : -1)),
    ),
    count: () => ids.size,
    damage: Effect.gen(function* () {
      yield* loaded
      const unread = [...failures].map(([id, { message }]) => ({ path: folders.pathOf(id), problem: message }))
      return [...unread, ...(yield* Effect.forEach(chats.values(), ({ damage }) => damage)).flat()]
    }),
    stage: Effect.mapError(folders.stage, storageFailed),
    install,
    rename: (chat, wanted) =>
      chat
        .transact((state) =>
          requireUnfrozen(state).pipe(
            Either.mapLeft(({ message }) => new InvalidParams({ message })),
            Either.flatMap(() => claimName(chat.id, wanted, true)),
            Either.map((name) => [mux("renamed", { name })]),
          ),
        )
        .pipe(lockNames, (renaming) => Effect.zipRight(loaded, renaming), Effect.asVoid),
    purge: Effect.fnUntraced(
      function* (chat) {
        const stored = chats.get(chat.id)
        if (stored !== chat) return
        yield* stored.retire(Effect.mapError(folders.remove(chat.id), storageFailed))
        chats.delete(chat.id)
        ids.delete(chat.id)
      },
      Effect.uninterruptible,
      lockNames,
    ),
    listen: (listener) =>
      Effect.zipRight(
        Effect.sync(() => listeners.add(listener)),
        Effect.addFinalizer(() => Effect.sync(() => listeners.delete(listener))),
      ),
  })
})

export const layer: Layer.Layer<Chats, StorageFailed, FileSystem | Home | Profile> = Layer.scoped(Chats, make)
