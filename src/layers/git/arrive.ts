// Lands a chat's work in a folder.
import { readdirSync } from "node:fs"
import { mkdir, writeFile } from "node:fs/promises"
import * as Effect from "effect/Effect"
import { type Checkout, isSteering, listed, type Pack, type Work, workRefusal } from "../../domain/work.ts"
import { applyCheckout, removeRepository, treeWith } from "./checkout.ts"
import { gitIn, readable, records, terminated } from "./command.ts"
import { type Destination, inspectDestination } from "./destination.ts"
import { type Difference, differences, diverged, isAncestor, shallowFile } from "./objects.ts"
import { entryFinder, isFileAt, onDisk, pathIn, type Repository, repositoryAt } from "./repository.ts"
import { takeSnapshot, updateIndex } from "./snapshot.ts"
import { plannedPaths, readStatus } from "./status.ts"
import { unpackWork } from "./unpack.ts"

interface Delivery {
  readonly top: string
  readonly sessionId: string
  readonly work: Work
  readonly pack: Pack
  readonly packFile: string
  /** What was at `top` when the move began. */
  readonly inspected: Destination | undefined
  /** False if the sender must not get to see what git ignores here. */
  readonly isTrusted: boolean
}

const createRepository = Effect.fnUntraced(function* (top: string, { objectFormat }: Work) {
  yield* onDisk(() => mkdir(top, { recursive: true }))
  yield* (yield* gitIn(top)).run(["init", "--quiet", `--object-format=${objectFormat}`])
  const repository = yield* repositoryAt(top)
  const destination: Destination = {
    repository,
    snapshot: yield* takeSnapshot(repository),
    tip: null,
    left: undefined,
  }
  return destination
})

/** What stands in the way of new files and is in no snapshot. Git would write over it, since it is ignored. */
function obstacles(repository: Repository, changed: ReadonlyArray<Difference>): Array<string> {
  const find = entryFinder(repository)
  const leaving = new Set(changed.filter((one) => one.isDeleted && !one.isSubmodule).map(({ path }) => path))
  const filesUnder = (folder: string): Array<string> =>
    readdirSync(pathIn(repository, folder), "latin1").flatMap((name) => filesAt(`${folder}/${name}`))
  const filesAt = (path: string): Array<string> => {
    const entry = find(path)
    return entry === undefined ? [] : entry.type === "directory" ? filesUnder(path) : [entry.path]
  }
  const inTheWay = changed
    .filter(({ path, isDeleted, isSubmodule }) => !isDeleted && !(isSubmodule && find(path)?.type === "directory"))
    .flatMap(({ path, isAdded }) => (isAdded || find(path)?.type === "directory" ? filesAt(path) : []))
  return [...new Set(inTheWay)].filter((path) => !leaving.has(path))
}

/** The files that the checkout starts from, in an index. It leaves alone what is in neither that nor the new tree. */
const startingFiles = Effect.fnUntraced(function* (
  { repository, snapshot }: Destination,
  workTree: string,
  { ignored }: Pack,
) {
  const changed = yield* differences(repository, snapshot.workTree, workTree)
  const ignoredThere = new Set(ignored)
  const isKept = ({ path, isDeleted }: Difference): boolean => isDeleted && ignoredThere.has(path)
  const kept = changed.filter(isKept).map(({ path }) => path)
  const applied = changed.filter((one) => !isKept(one))
  const blocking = obstacles(repository, applied)
  const refuse = (paths: ReadonlyArray<string>) =>
    workRefusal(
      "work.occupied",
      `the work would replace files that git ignores in ${repository.top}:${listed(paths.map(readable))}\nMove them away.`,
    )
  const arriving = new Set(applied.filter(({ isAdded }) => isAdded).map(({ path }) => path))
  if (blocking.some((path) => !arriving.has(path))) return yield* refuse(blocking)

  // An ignored file that is the same as the one arriving is no loss. That happens when only this machine ignores it.
  const replaced = applied.filter((one) => !one.isAdded && !one.isSubmodule).map(({ path }) => path)
  const start = yield* treeWith(repository, snapshot.workTree, [...replaced, ...blocking])
  if (start.tree !== snapshot.workTree) {
    const blocked = new Set(blocking)
    const edited = (yield* differences(repository, snapshot.workTree, start.tree)).find(
      ({ path }) => !blocked.has(path),
    )
    if (edited !== undefined) {
      const message = `${readable(edited.path)} in ${repository.top} is not as git's index has it, and would be lost`
      return yield* workRefusal("work.dirty", message)
    }
    const lost = (yield* differences(repository, start.tree, workTree)).filter(({ path }) => blocked.has(path))
    if (lost.length > 0) return yield* refuse(lost.map(({ path }) => path))
  }
  yield* updateIndex(repository, start.index, { present: [], absent: kept })
  const tree = kept.length === 0 ? start.tree : yield* repository.run(["write-tree"], start.index)
  return { index: start.index, tree, kept, changed: applied.map(({ path }) => readable(path)) }
})

/** A changed .gitignore or index could turn an ignored secret into work, which the next move would carry out. */
const refuseExposure = Effect.fnUntraced(function* (repository: Repository, workTree: string, kept: Array<string>) {
  const [{ changes }, listing] = yield* Effect.all(
    [readStatus(repository), repository.run(["ls-tree", "-r", "-z", "--name-only", workTree])],
    { concurrency: 2 },
  )
  const expected = new Set([...records(listing), ...kept])
  const find = entryFinder(repository)
  const exposed = changes.filter(({ path, code }) => code[0] !== "D" && !expected.has(path) && isFileAt(find, path))
  if (exposed.length === 0) return
  const paths = listed(exposed.map(({ path }) => readable(path)))
  const advice = "Move them away, or ignore them again on the chat's side."
  return yield* workRefusal("work.exposes", `git would stop ignoring these in ${repository.top}:${paths}\n${advice}`)
})

/**
 * Checks the work and takes in its objects, which changes no file and no branch. The caller records `checkout` and
 * then runs `apply`; from then on `undoCheckout` is the way back.
 */
export const prepareArrival = Effect.fn("Work.prepare")(function* (delivery: Delivery) {
  const { top, sessionId, work } = delivery
  const found = yield* inspectDestination(top, work, sessionId, delivery.inspected)
  const isNew = found === undefined
  return yield* Effect.gen(function* () {
    const destination = found ?? (yield* createRepository(top, work))
    const { repository, snapshot, tip } = destination
    if (snapshot.head === null && work.shallow.length > 0) {
      yield* onDisk(() => writeFile(shallowFile(repository), terminated(work.shallow, "\n"), { flag: "a" }))
    }
    const { workTree, indexTree } = yield* unpackWork(repository, work, delivery.packFile)
    if (tip !== null && (work.head === null || !(yield* isAncestor(repository, tip, work.head)))) {
      return yield* diverged(work.branch ?? "")
    }
    const [start, unstaged] = yield* Effect.all(
      [
        startingFiles(destination, workTree, delivery.pack),
        work.planned.length === 0 ? Effect.succeed([]) : differences(repository, indexTree, workTree),
      ],
      { concurrency: 2 },
    )
    const wanted = new Set(work.planned)
    const planned = unstaged.filter(({ path, isAdded }) => isAdded && wanted.has(path)).map(({ path }) => path)

    const { branch, head } = snapshot
    const checkout: Checkout = {
      top,
      isNew,
      tip,
      before: { branch, head, indexTree: snapshot.indexTree, workTree: start.tree, planned: plannedPaths(snapshot) },
      after: { branch: work.branch, head: work.head, indexTree, workTree, planned },
    }
    const recoveryRef = isNew ? undefined : `refs/acpmux/recovery/${snapshot.commit.slice(0, 12)}`
    const apply = Effect.gen(function* () {
      if (recoveryRef !== undefined) yield* repository.run(["update-ref", "--no-deref", recoveryRef, snapshot.commit])
      yield* applyCheckout(repository, start.index, checkout)
      if (!delivery.isTrusted && !isNew) yield* refuseExposure(repository, workTree, start.kept)
    })
    return {
      repository,
      checkout,
      apply,
      recoveryRef,
      steering: start.changed.filter(isSteering),
    }
  }).pipe(Effect.onError(() => (isNew ? Effect.ignoreLogged(removeRepository(top)) : Effect.void)))
})
