// A chat that is fetched mostly comes back to the folder that it left, which can be looked at during the login.
import * as Effect from "effect/Effect"
import { lookAt } from "../git/destination.ts"
import { repositoryAround } from "../git/repository.ts"
import type { Daemon } from "./ends.ts"
import { exclusively } from "./journal.ts"

/** Only a guess, so it never fails. */
export const lookAtOldFolder = Effect.fnUntraced(
  function* (daemon: Daemon, key: string) {
    // The first use of the lock loads a native module.
    yield* exclusively(Effect.void)
    const { state, session } = yield* daemon("_acpmux/transfer_status", { sessionId: key })
    const repository = session !== undefined && state === "moved" ? yield* repositoryAround(session.cwd) : undefined
    if (session === undefined || repository === undefined) return undefined
    return { sessionId: session.sessionId, ...(yield* lookAt(repository, session.sessionId)) }
  },
  Effect.orElseSucceed(() => undefined),
)
