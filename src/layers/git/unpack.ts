// Takes in a pack as git takes a push: its objects are checked in quarantine before the repository gets them.
import { createReadStream } from "node:fs"
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import { grouped } from "../../domain/text.ts"
import { type Work, workLimits, workRefusal } from "../../domain/work.ts"
import type { ProcessEnv } from "../../harness/Harness.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import { Processes } from "../../services/Processes.ts"
import { lines } from "./objects.ts"
import { onDisk, type Repository } from "./repository.ts"

const damaged = ({ message }: { readonly message: string }) =>
  workRefusal("work.invalid", `git refused the work that arrived: ${message.trim().slice(0, 2000)}`)

/** Flaws that old tools left in many real histories, and that harm nothing. */
const tolerated = [
  "zeroPaddedFilemode",
  "zeroPaddedDate",
  "badDate",
  "badTimezone",
  "badEmail",
  "badName",
  "missingEmail",
  "missingNameBeforeEmail",
  "missingSpaceBeforeDate",
  "missingSpaceBeforeEmail",
]

const quarantine = (objects: string) =>
  Effect.acquireRelease(
    // `git prune` sweeps this name, should we be killed.
    onDisk(() => mkdtemp(join(objects, "tmp_objdir-acpmux-"))),
    (folder) => Effect.ignoreLogged(onDisk(() => rm(folder, { recursive: true, force: true }))),
  ).pipe(
    Effect.tap((folder) =>
      onDisk(async () => {
        for (const name of ["pack", "info"]) await mkdir(join(folder, name))
        await writeFile(join(folder, "info", "alternates"), "..\n")
      }),
    ),
  )

const indexPack = Effect.fnUntraced(function* (repository: Repository, file: string, env: ProcessEnv) {
  const strict = `--strict=${tolerated.map((flaw) => `${flaw}=ignore`).join(",")}`
  const command = repository.command(["index-pack", "--stdin", "--fix-thin", strict], env)
  const child = yield* Effect.mapError((yield* Processes).spawn(command), damaged)
  const input = createReadStream(file).on("error", () => child.stdin.end())
  yield* Effect.addFinalizer(() => Effect.sync(() => input.destroy()))
  input.pipe(child.stdin)
  const message = yield* onDisk(() => text(child.stderr))
  if ((yield* child.exited).code !== 0) return yield* damaged({ message })
}, Effect.scoped)

/** A few small trees that name each other many times unfold into billions of files. */
const refuseHuge = Effect.fnUntraced(function* (repository: Repository, tree: string, env: ProcessEnv) {
  const command = repository.command(["ls-tree", "-r", "-t", "--long", tree], env)
  const child = yield* Effect.mapError((yield* Processes).spawn(command), damaged)
  const listing = lineChannel(child.stdout, child.stdin, 16_384)
  const { treeEntries, treeBytes } = workLimits
  let [entries, bytes, nameBytes] = [0, 0, 0]
  while (entries <= treeEntries && bytes <= treeBytes && nameBytes <= 256 * treeEntries) {
    const batch = yield* Effect.orElseSucceed(listing.receive, () => [])
    if (batch.length === 0) {
      return (yield* child.exited).code === 0 ? undefined : yield* damaged({ message: "its tree cannot be listed" })
    }
    entries += batch.length
    for (const line of batch) {
      nameBytes += line instanceof Buffer ? line.length : Infinity
      bytes += line instanceof Buffer ? Number(/ (\d+)\t/.exec(line.toString("latin1"))?.[1] ?? 0) : 0
    }
  }
  const limit = `${grouped(treeEntries)} files and ${treeBytes / 2 ** 30} GiB`
  return yield* workRefusal("work.size", `the working tree is over the limit of ${limit}`)
}, Effect.scoped)

/** Gives the two trees of the snapshot that arrived. */
export const unpackWork = Effect.fn("Work.unpack")(function* (repository: Repository, work: Work, file: string) {
  const objects = join(repository.commonDirectory, "objects")
  const held = yield* quarantine(objects)
  // An object of a few bytes can declare a size that would take all the memory.
  const env = { GIT_OBJECT_DIRECTORY: held, GIT_ALLOC_LIMIT: "2g" }
  yield* indexPack(repository, file, env)

  const { snapshot } = work
  const checkTrees = Effect.gen(function* () {
    const names = [`${snapshot}^{tree}`, `${snapshot}~^{tree}`, `${snapshot}~^@`]
    const found = yield* Effect.mapError(lines(repository, ["rev-parse", ...names], { env }), damaged)
    const [workTree = "", indexTree = "", head = null] = found
    if (head !== work.head || (head === null && work.branch === null)) {
      return yield* damaged({ message: "its snapshot does not stand on its HEAD" })
    }
    yield* Effect.forEach(new Set([workTree, indexTree]), (tree) => refuseHuge(repository, tree, env), {
      concurrency: 2,
    })
    return { workTree, indexTree }
  })
  const checkComplete = repository.run(["rev-list", "--objects", "--quiet", snapshot, "--not", "--all"], { env })
  const [trees] = yield* Effect.all([checkTrees, Effect.mapError(checkComplete, damaged)], { concurrency: 2 })

  yield* onDisk(async () => {
    // Git looks for a pack by its index, so that goes last.
    const names = (await readdir(join(held, "pack"))).sort((a, b) => +a.endsWith(".idx") - +b.endsWith(".idx"))
    await mkdir(join(objects, "pack"), { recursive: true })
    for (const name of names) await rename(join(held, "pack", name), join(objects, "pack", name))
  })
  return trees
}, Effect.scoped)
