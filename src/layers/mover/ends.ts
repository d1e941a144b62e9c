// What the ends of a move on this machine share.
import { randomUUID } from "node:crypto"
import { join } from "node:path"
import type * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { storageFailed } from "../../domain/errors.ts"
import { moveRefusal, outOfOrder } from "../../domain/move.ts"
import { contains } from "../../domain/paths.ts"
import type { Guard } from "../../domain/transfer.ts"
import { workRefusal } from "../../domain/work.ts"
import type { TransferApi } from "../../rpc/TransferApi.ts"
import type { Caller } from "../../rpc/wire/call.ts"
import { FileError, FileSystem, ifExists } from "../../services/FileSystem.ts"
import { GitFailed } from "../../services/Git.ts"
import { Home } from "../../services/Home.ts"
import type { MoveError } from "../../services/Mover.ts"
import type { Processes } from "../../services/Processes.ts"
import { worktrees } from "../git/destination.ts"
import type { Repository } from "../git/repository.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { canonical } from "./paths.ts"

export type Daemon = Caller<RpcGroup.Rpcs<typeof TransferApi>>

type Machine = FileSystem | Home | Processes

/** Turns an effect on this machine into a step of a move. What it acquires lasts as long as the end does. */
export const stepper = Effect.map(
  Effect.context<Machine | Scope.Scope>(),
  (context) =>
    <A>(
      effect: Effect.Effect<A, MoveError | GitFailed | FileError, Machine | Scope.Scope>,
    ): Effect.Effect<A, MoveError> =>
      Effect.mapError(Effect.provide(effect, context), (error) => {
        if (error instanceof GitFailed)
          return workRefusal("work.git", `${error.message}\n--no-files moves the chat alone.`)
        return error instanceof FileError ? storageFailed(error) : error
      }),
)

/** What an earlier step has left for this one. */
export const earlier = <A>(value: () => A | null | undefined): Effect.Effect<A, MoveError> =>
  Effect.suspend(() => Effect.mapError(Effect.fromNullable(value()), outOfOrder))

export const movesFolder = Effect.map(Home, ({ directory }) => join(directory, "moves"))

const machineFormat = "acpmux.machine.v1"
const MachineFile = Schema.Struct({ schema: Schema.Literal(machineFormat), id: Schema.String })

/** Tells this home from another that answers to the same host name, such as a VM that was built anew. */
export const machineId = Effect.gen(function* () {
  const fs = yield* FileSystem
  const folder = yield* movesFolder
  const path = join(folder, "machine.json")
  while (true) {
    const stored = yield* readStored(fs, path, machineFormat, MachineFile)
    if (stored !== undefined) return stored.id
    const fresh = { schema: machineFormat, id: randomUUID() }
    const draft = `${path}.${fresh.id}`
    yield* fs.makeDirectory(folder)
    yield* writeStored(fs, draft, fresh)
    // Of two that race, the first stays.
    yield* Effect.catchIf(
      fs.link(draft, path),
      ({ code }) => code === "EEXIST",
      () => Effect.void,
    )
    yield* fs.remove(draft)
    yield* fs.syncDirectory(folder)
  }
})

const packsFolder = Effect.map(movesFolder, (folder) => join(folder, "packs"))

/** Where a pack waits. Those of the chat's other attempts go, and any that has lain for a day. */
export const packFileFor = Effect.fnUntraced(function* (sessionId: string, name: string) {
  const fs = yield* FileSystem
  const folder = yield* packsFolder
  const wanted = `${sessionId}@${name}`
  yield* fs.makeDirectory(folder)
  const dayAgo = (yield* Clock.currentTimeMillis) - 86_400_000
  for (const other of (yield* fs.list(folder)).filter((entry) => entry !== wanted)) {
    const modifiedAt = (yield* ifExists(fs.stat(join(folder, other))))?.modifiedAt ?? 0
    if (other.startsWith(`${sessionId}@`) || modifiedAt < dayAgo) yield* fs.remove(join(folder, other))
  }
  return join(folder, wanted)
})

export const isUnder = (path: string, { roots }: Pick<Guard, "roots">): boolean =>
  roots.some((root) => contains(root, path))

/** A `.git` file can name any repository. One outside the roots counts only if it lists this tree as its own. */
export const refuseOutside = Effect.fnUntraced(function* (repository: Repository, limits: Guard | undefined) {
  if (limits === undefined) return
  const isOwn =
    isUnder(yield* canonical(repository.commonDirectory), limits) ||
    (yield* worktrees(repository)).some(([first]) => first === `worktree ${repository.top}`)
  if (isOwn && isUnder(repository.top, limits)) return
  const message = "the repository reaches outside the folders that this key may use. --no-files moves the chat alone."
  return yield* moveRefusal("move.folder", message)
})
