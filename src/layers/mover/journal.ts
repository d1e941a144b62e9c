// The work goes in before the chat does. This record, kept between the two, lets any later attempt take it out again.
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Checkout, Work } from "../../domain/work.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { undoCheckout } from "../git/checkout.ts"
import { writeLineage } from "../git/objects.ts"
import { type Repository, repositoryAround } from "../git/repository.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { tryFileLock } from "../system/fileLock.ts"
import { type Daemon, movesFolder } from "./ends.ts"

const format = "acpmux.landing.v1"

const Entry = Schema.Struct({
  schema: Schema.Literal(format),
  sessionId: Schema.String,
  transferId: Schema.String,
  checkout: Checkout,
  work: Work.pick("snapshot", "lineage"),
})
type Entry = typeof Entry.Type

const pathOf = (sessionId: string) => Effect.map(movesFolder, (folder) => join(folder, "landings", `${sessionId}.json`))

/** One landing at a time in a home, whichever process runs it. The endpoint of a cut connection may still be at one. */
export const exclusively = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const folder = yield* movesFolder
    yield* (yield* FileSystem).makeDirectory(folder)
    const attempt = Effect.scoped(Effect.whenEffect(Effect.uninterruptible(effect), tryFileLock(join(folder, "lock"))))
    while (true) {
      const result = yield* attempt
      if (result._tag === "Some") return result.value
      yield* Effect.sleep("50 millis")
    }
  })

export const recordLanding = Effect.fnUntraced(function* (landing: Omit<Entry, "schema">) {
  const fs = yield* FileSystem
  const path = yield* pathOf(landing.sessionId)
  const entry: Entry = { schema: format, ...landing }
  yield* fs.makeDirectory(dirname(path))
  yield* writeStored(fs, path, entry)
  return entry
})

const removeEntry = Effect.fnUntraced(function* (sessionId: string) {
  const fs = yield* FileSystem
  const path = yield* pathOf(sessionId)
  yield* fs.remove(path)
  yield* fs.syncDirectory(dirname(path))
})

/** The chat has landed, so the work stays. Its repository may be gone since. */
export const keepLanding = Effect.fnUntraced(function* (
  { sessionId, work }: Entry,
  repository: Repository | undefined,
) {
  // The lineage only spares the chat a refusal when it next comes here.
  if (repository !== undefined) yield* Effect.ignoreLogged(writeLineage(repository, sessionId, work))
  yield* removeEntry(sessionId)
})

const openLanding = Effect.fnUntraced(function* (sessionId: string) {
  return yield* readStored(yield* FileSystem, yield* pathOf(sessionId), format, Entry)
})

/** Closes a landing that was cut short, and gives its move. The caller holds the lock. */
export const settleLanding = Effect.fnUntraced(function* (daemon: Daemon, sessionId: string) {
  const entry = yield* openLanding(sessionId)
  if (entry === undefined) return undefined
  const { transferId } = entry
  const { landed } = yield* daemon("_acpmux/transfer_forget", { sessionId, transferId })
  if (landed) yield* keepLanding(entry, yield* repositoryAround(entry.checkout.top))
  else yield* Effect.zipRight(undoCheckout(entry.checkout), removeEntry(sessionId))
  return transferId
})
