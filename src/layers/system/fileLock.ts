import { closeSync, openSync } from "node:fs"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { type StorageFailed, storageFailed } from "../../domain/errors.ts"
import { libcFunction } from "./libc.ts"

const flock = libcFunction<[number, number]>("int flock(int, int)")
const LOCK_EX_NB = 2 | 4

/** Whether this process now holds the lock. The kernel releases it with the scope, or when the process dies. */
export const tryFileLock = (path: string): Effect.Effect<boolean, StorageFailed, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({ try: () => openSync(path, "a", 0o600), catch: (error) => storageFailed({ message: String(error) }) }),
    (fd) => Effect.sync(() => closeSync(fd)),
  ).pipe(Effect.map((fd) => flock(fd, LOCK_EX_NB) === 0))
