import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Git } from "../../services/Git.ts"
import type { Home } from "../../services/Home.ts"
import type { Processes } from "../../services/Processes.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { saveCheckpoint } from "./checkpoints.ts"
import { repositoryAround } from "./repository.ts"
import { readStatus, shortLine } from "./status.ts"

const status = Effect.fn("Git.status")(function* (cwd: string) {
  const repository = yield* repositoryAround(cwd)
  if (repository === undefined) return undefined
  const { branch, head, changes } = yield* readStatus(repository, "normal")
  return { branch, head, dirty: changes.map(shortLine) }
})

export const layer: Layer.Layer<Git, never, Home | Processes> = Layer.effect(
  Git,
  Effect.map(Effect.context<Home | Processes>(), (context) => {
    const oneAtATime = makeKeyedLock()
    return {
      status: (cwd) => Effect.provide(status(cwd), context),
      checkpoint: (cwd, name) => Effect.provide(oneAtATime(name)(saveCheckpoint(cwd, name)), context),
    }
  }),
)
