// The catalogue of chats. They load in the background, so a large home does not delay the first answer.
import { join } from "node:path"
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { requireUnfrozen } from "../../domain/chatState.ts"
import { InvalidParams, SessionNotFound, StorageFailed, storageFailed } from "../../domain/errors.ts"
import { mux } from "../../domain/events.ts"
import { isValidName } from "../../domain/sessionFile.ts"
import { abbreviate, plural } from "../../domain/text.ts"
import { type Chat, type ChatListener, Chats } from "../../services/Chats.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Profile } from "../../services/Profile.ts"
import { makeKeyedLock, makeLock } from "../keyedLock.ts"
import { writeStored } from "../storedJson.ts"
import { openEventLog } from "./eventLog.ts"
import { openFolders } from "./folders.ts"
import { freeName, matchName, openNames } from "./names.ts"
import { type ChatStore, openChat, type StoredChat } from "./openChat.ts"

type Service = Chats["Type"]

/** Reading a chat blocks, so a long run of them lets clients in now and then. */
const breathe = Effect.promise(() => setImmediate())

const nameOf = (chat: Chat): string => chat.state().file.name

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const folders = yield* Effect.mapError(openFolders(fs, join(home.directory, "sessions")), storageFailed)
  const { names, ...namesFile } = yield* openNames(fs, join(home.directory, "index"), folders.ids)
  const chats = new Map<string, StoredChat>()
  const failures = new Map<string, StorageFailed>()
  const listeners = new Set<ChatListener>()
  const restless = new Set<StoredChat>()
  const lockId = makeKeyedLock()
  const lockNames = makeLock()

  yield* Effect.addFinalizer(() => Effect.forEach(restless, ({ rest }) => rest, { concurrency: 8, discard: true }))
  yield* Effect.addFinalizer(() => lockNames(namesFile.save))
  const fork = yield* FiberSet.makeRuntime()

  const namesChanged = Effect.unsafeMakeLatch(true)
  fork(
    Effect.forever(
      Effect.all([namesChanged.await, Effect.sleep("5 seconds"), namesChanged.close, lockNames(namesFile.save)]),
    ),
  )
  function setName(id: string, name: string): void {
    if (names.get(id) !== name) namesChanged.unsafeOpen()
    names.set(id, name)
  }

  const store: ChatStore = {
    fs: { ...fs, ...fs.blocking },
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
      onSuccess: (chat) =>
        Effect.sync(() => {
          chats.set(id, chat)
          failures.delete(id)
          setName(id, nameOf(chat))
        }),
    })

  /** Never twice: two writers on one log would overwrite each other. */
  const open = (id: string): Effect.Effect<StoredChat, StorageFailed> =>
    lockId(id)(
      Effect.suspend(() => {
        const chat = chats.get(id)
        return chat === undefined ? load(id) : Effect.succeed(chat)
      }),
    )

  /** A chat that could not be read is tried again, so a repair needs no restart. */
  const get = (id: string): Effect.Effect<StoredChat | undefined, StorageFailed> =>
    Effect.suspend(() => {
      if (folders.isInDoubt(id)) return Effect.zipRight(Effect.mapError(folders.settle(id), storageFailed), get(id))
      return chats.has(id) || !names.has(id) ? Effect.succeed(chats.get(id)) : open(id)
    })

  /** The person may have removed the folder of a chat that could not be read. */
  const retry = Effect.fnUntraced(function* (id: string) {
    const isGone = failures.has(id) && (yield* ifExists(fs.lstat(folders.pathOf(id)))) === undefined
    if (!isGone) yield* get(id)
    else if (failures.delete(id)) names.delete(id)
  }, Effect.ignore)

  const loadAll = (some: ReadonlyArray<string>): Effect.Effect<void> =>
    Effect.forEach(some, (id, index) => (index % 16 === 15 ? Effect.zipRight(breathe, retry(id)) : retry(id)), {
      discard: true,
    })
  const loading = fork(loadAll(folders.ids))
  const loaded = Effect.flatMap(Fiber.await(loading), () => loadAll([...failures.keys()]))
  const unnamed = (): Array<string> => [...names.keys()].filter((id) => names.get(id) === undefined)
  const named = Effect.suspend(() => loadAll(unnamed()))

  const find: Service["find"] = Effect.fnUntraced(function* (key) {
    const byId = yield* get(key)
    if (byId !== undefined) return byId
    yield* named
    const id = yield* matchName(names, key)
    const listed = id === undefined ? undefined : names.get(id)
    const chat = id === undefined ? undefined : yield* get(id)
    // Its session.json was edited by hand.
    if (chat !== undefined && nameOf(chat) !== listed && nameOf(chat) === names.get(chat.id)) return yield* find(key)

    const unknown = chat === undefined || listed === key || chat.id.startsWith(key) ? [] : unnamed()
    if (chat !== undefined && unknown.length === 0) return chat
    const hint = `${plural(failures.size, "chat")} could not be read: acpmux doctor`
    if (chat !== undefined) {
      const message = `"${key}" may be the name of a damaged chat, so it is not taken for ${listed}. ${hint}`
      return yield* new StorageFailed({ reason: "storage.damaged", message })
    }
    const advice = failures.size > 0 ? hint : "List the chats: acpmux ls --all"
    return yield* new SessionNotFound({ message: `no session matches "${abbreviate(key, 100)}". ${advice}` })
  })

  const install: Service["install"] = Effect.fnUntraced(
    function* (staged, file, { exactName }) {
      const { id } = file
      if (!isValidName(id)) return yield* new InvalidParams({ message: "a chat's id must be a plain file name" })
      const name = yield* freeName(names, id, file.name, exactName)
      const previous = yield* get(id)
      // A chat that has moved before may have been here under another name.
      if (file.epoch !== undefined) yield* namesFile.invalidate
      yield* Effect.mapError(fs.syncDirectory(join(staged, "events")), storageFailed)
      const log = yield* Effect.mapError(openEventLog(fs, join(staged, "events"), store.segmentBytes), storageFailed)
      const snapshot = { ...file, name, logBytes: log.bytes() }
      yield* writeStored(fs, join(staged, "session.json"), snapshot)
      const move = Effect.mapError(folders.install(staged, id, previous !== undefined), storageFailed)
      yield* previous?.retire(move) ?? move
      chats.delete(id)
      setName(id, name)
      // It is installed by now, so a passing read error must not be reported as if it were not.
      const chat = yield* Effect.retry(open(id), { times: 2 })
      for (const listener of listeners) listener(chat, [])
      return chat
    },
    (installing) => Effect.zipRight(named, lockNames(Effect.uninterruptible(installing))),
  )

  return Chats.of({
    find,
    get,
    all: Effect.map(loaded, () =>
      [...chats.values()].sort((a, b) => b.state().file.updatedAt - a.state().file.updatedAt || (a.id < b.id ? 1 : -1)),
    ),
    count: () => names.size,
    unreadable: () => failures.size,
    damage: Effect.gen(function* () {
      yield* loaded
      const unread = [...failures].map(([id, { message }]) => ({ path: folders.pathOf(id), problem: message }))
      return [
        ...unread,
        ...(yield* Effect.forEach([...chats.values()], ({ damage }) => damage, { concurrency: 4 })).flat(),
      ]
    }),
    stage: Effect.mapError(folders.stage, storageFailed),
    install,
    rename: Effect.fnUntraced(
      function* (chat, wanted) {
        const name = yield* freeName(names, chat.id, wanted, true)
        yield* namesFile.invalidate
        yield* chat.transact((state) =>
          Either.mapBoth(requireUnfrozen(state), {
            onLeft: ({ message }) => new InvalidParams({ message }),
            onRight: () => [mux("renamed", { name })],
          }),
        )
        setName(chat.id, name)
      },
      (renaming) => Effect.zipRight(named, lockNames(Effect.uninterruptible(renaming))),
    ),
    purge: Effect.fnUntraced(
      function* (chat) {
        const stored = chats.get(chat.id)
        if (stored !== chat) return
        yield* stored.retire(Effect.mapError(folders.remove(chat.id), storageFailed))
        chats.delete(chat.id)
        names.delete(chat.id)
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
