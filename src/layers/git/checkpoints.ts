// A checkpoint is a snapshot kept under a ref, so that the person can compare with it and go back to it.
import * as Effect from "effect/Effect"
import { type GitCheckpoint, GitFailed } from "../../services/Git.ts"
import { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"
import { gitFailed } from "./command.ts"
import { type Repository, repositoryAround } from "./repository.ts"
import { resolveName, takeSnapshot } from "./snapshot.ts"

const folder = "refs/acpmux/checkpoints/"

const refOf = (name: string): Effect.Effect<string, GitFailed> =>
  /^\w[\w-]*$/.test(name)
    ? Effect.succeed(folder + name)
    : new GitFailed({ message: `"${name}" cannot name a checkpoint` })

const keep = Effect.fnUntraced(function* (repository: Repository, name: string, known?: string) {
  const ref = yield* refOf(name)
  if ((yield* resolveName(repository, ref)) === undefined) {
    yield* repository.run(["update-ref", "--no-deref", ref, known ?? (yield* takeSnapshot(repository)).commit, ""])
  }
  const compare = `acpmux checkpoint ${name}`
  const checkpoint: GitCheckpoint = { ref, compare, restore: `${compare} --restore` }
  return checkpoint
})

export const saveCheckpoint = Effect.fn("Git.checkpoint")(function* (cwd: string, name: string) {
  const repository = yield* repositoryAround(cwd)
  return repository && (yield* keep(repository, name))
})

/** A checkpoint, by its name or its ref, and a commit of the work as it is now. Untracked files are in both. */
export const thenAndNow = Effect.fnUntraced(function* (cwd: string, name: string) {
  const ref = yield* refOf(name.replace(folder, ""))
  const repository = yield* repositoryAround(cwd)
  if (repository === undefined || (yield* resolveName(repository, ref)) === undefined) {
    return yield* new GitFailed({ message: `there is no checkpoint ${name} here. Run this in the chat's folder.` })
  }
  return { repository, ref, now: (yield* takeSnapshot(repository)).commit }
})

/** Gives the checkpoint that undoes it. HEAD does not move, and files that git does not know stay. */
export const restoreCheckpoint = Effect.fn("Git.restoreCheckpoint")(function* (cwd: string, name: string) {
  const { repository, ref, now } = yield* thenAndNow(cwd, name)
  const undo = yield* keep(repository, now.slice(0, 8), now)
  const { env } = yield* Home
  // With the person's own settings: without its filter, a file in LFS would come back as a pointer.
  for (const args of [
    ["restore", `--source=${ref}`, ":/"],
    ["read-tree", "--reset", `${ref}~`],
  ]) {
    const failed = (cause: string): GitFailed =>
      gitFailed(args, repository.top, `${cause.trim()}\nYour work from just before is saved: ${undo.restore}`)
    const running = (yield* Processes).run({ ...repository.command(args), env })
    const { code, stderr } = yield* Effect.mapError(running, ({ message }) => failed(message))
    if (code !== 0) return yield* failed(stderr)
  }
  return undo
})
