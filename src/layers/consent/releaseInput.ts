import * as Effect from "effect/Effect"
import type { Env } from "../../domain/config.ts"
import { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"

/**
 * Lets go of the keys and buttons that a killed driver held, which X would go on repeating.
 * It takes a process of its own, because Xlib blocks on a frozen display and exits on a lost one.
 */
export const releaseInput = (env: Env): Effect.Effect<void, never, Home | Processes> =>
  Effect.gen(function* () {
    if (!env.DISPLAY) return
    const argv = [...(yield* Home).selfArgv, "cua-helper", "release-input"] as const
    const { code, stderr } = yield* (yield* Processes).run({ argv, env, cwd: "/" })
    if (code !== 0) yield* Effect.logWarning(`held keys were not released: ${stderr.trim()}`)
  }).pipe(
    Effect.interruptible,
    Effect.timeout("5 seconds"),
    Effect.catchAll(({ message }) => Effect.logWarning(`held keys were not released: ${message}`)),
  )
