import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { shellQuote } from "../../domain/text.ts"
import { Git, type GitCheckpoint, GitFailed } from "../../services/Git.ts"
import type { Home } from "../../services/Home.ts"
import type { Processes } from "../../services/Processes.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { repositoryAround } from "./repository.ts"
import { resolveName, takeSnapshot } from "./snapshot.ts"
import { readStatus, shortLine } from "./status.ts"

const status = Effect.fn("Git.status")(function* (cwd: string) {
  const repository = yield* repositoryAround(cwd)
  if (repository === undefined) return undefined
  const { branch, head, changes } = yield* readStatus(repository, "normal")
  return { branch, head, dirty: changes.map(shortLine) }
})

function commandsFor(ref: string): GitCheckpoint {
  // A plain `git diff` would show each untracked file as deleted, so the comparison uses an index of its own.
  const comparison = `git read-tree ${ref} && git add -A && git diff --cached ${ref}; rm "$GIT_INDEX_FILE"`
  return {
    ref,
    compare: `GIT_INDEX_FILE=$(mktemp -u) sh -c ${shellQuote(comparison)}`,
    restore: `git restore --source=${ref} :/ && git read-tree --reset ${ref}~`,
  }
}

const checkpoint = Effect.fn("Git.checkpoint")(function* (cwd: string, name: string) {
  if (!/^\w[\w-]*$/.test(name)) return yield* new GitFailed({ message: `"${name}" cannot name a checkpoint` })
  const repository = yield* repositoryAround(cwd)
  if (repository === undefined) return undefined
  const ref = `refs/acpmux/checkpoints/${name}`
  if ((yield* resolveName(repository, ref)) === undefined) {
    yield* repository.run(["update-ref", "--no-deref", ref, (yield* takeSnapshot(repository)).commit, ""])
  }
  return commandsFor(ref)
})

export const layer: Layer.Layer<Git, never, Home | Processes> = Layer.effect(
  Git,
  Effect.map(Effect.context<Home | Processes>(), (context) => {
    const oneAtATime = makeKeyedLock()
    return {
      status: (cwd) => Effect.provide(status(cwd), context),
      checkpoint: (cwd, name) => Effect.provide(oneAtATime(name)(checkpoint(cwd, name)), context),
    }
  }),
)
