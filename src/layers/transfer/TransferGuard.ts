import { basename, isAbsolute, relative, sep } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { isNativePath, quoted } from "../../domain/bundle.ts"
import { decode } from "../../domain/decode.ts"
import { contains } from "../../domain/paths.ts"
import { Guard, refusal } from "../../domain/transfer.ts"
import { checkPaths, checkProfile, checkStores, configuredProfile, guardSession } from "../../harness/guardRules.ts"
import type { ProfileTable } from "../../harness/profiles.ts"
import { harnesses } from "../../harness/registry.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Profile } from "../../services/Profile.ts"
import { type Folders, TransferGuard } from "../../services/TransferGuard.ts"
import { storeOf } from "../agentStores.ts"
import { canonical } from "../mover/paths.ts"

type Service = TransferGuard["Type"]

const agentHomeNames = harnesses.flatMap(({ store }) => store?.travel.homeName ?? [])

/** An agent may write to its folder, and what is written in these runs later, unconfined. */
const holdsConfig = (folder: string): boolean =>
  folder.split(sep).includes(".git") || agentHomeNames.includes(basename(folder))

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const profile = yield* Profile

  const locate = (path: string) => Effect.provideService(canonical(path), FileSystem, fs)

  /** A folder's real path, or what is wrong with it. */
  const realFolder = Effect.fnUntraced(function* (path: string, folders: Folders) {
    if (!isAbsolute(path) || path.length > 4096) return yield* Effect.fail("is not an absolute path")
    const unresolved = (): string => "cannot be resolved"
    const found = yield* Effect.mapError(ifExists(fs.stat(path)), unresolved)
    if (found === undefined && folders === "existing") return yield* Effect.fail("does not exist")
    if (found !== undefined && found.type !== "directory") return yield* Effect.fail("is not a folder")
    return yield* Effect.mapError(locate(path), unresolved)
  })

  const privateFolders = (table: ProfileTable): ReadonlyArray<string> => [
    home.directory,
    ...harnesses.flatMap(({ store }) =>
      store ? [store.home(home.userHome, {}), store.home(home.userHome, home.env)] : [],
    ),
    ...table.profiles.flatMap(({ name }) => storeOf(home, table, { harness: name })?.home ?? []),
  ]

  const admit: Service["admit"] = Effect.fnUntraced(function* (requested, folders) {
    const { control, roots } = yield* Either.mapLeft(decode(Guard, requested), (problem) =>
      refusal("transfer.guard", `a guard is {control: "peer" | "web", roots: [1 to 16 folders]}: ${problem}`),
    )
    const places = [home.userHome, ...new Set(privateFolders(yield* profile.current))]
    const [userHome = home.userHome, ...kept] = yield* Effect.mapError(Effect.forEach(places, locate), ({ message }) =>
      refusal("transfer.guard", `the roots cannot be checked: ${message}`),
    )

    function judge(root: string): Effect.Effect<string, string> {
      const below = relative(userHome, root)
      if (below === "" || !contains(userHome, root)) return Effect.fail("is not strictly inside the home folder")
      if (below.startsWith(".")) return Effect.fail("is in a hidden folder of the home")
      return kept.some((folder) => contains(folder, root) || contains(root, folder))
        ? Effect.fail("overlaps the files of acpmux or of an agent")
        : Effect.succeed(root)
    }

    const admitted = yield* Effect.forEach(roots, (root) =>
      Effect.mapError(Effect.flatMap(realFolder(root, folders), judge), (problem) =>
        refusal("transfer.guard", `the root ${quoted(root)} ${problem}. Choose a project folder under the home`),
      ),
    )
    return { control, roots: [...new Set(admitted)] }
  })

  const checkManifest: Service["checkManifest"] = Effect.fnUntraced(function* (guard, { session, files }) {
    const table = yield* profile.current
    yield* checkProfile(table, guard, yield* configuredProfile(table, session.harness))
    yield* checkPaths(files)
  })

  const session: Service["session"] = Effect.fnUntraced(function* (guard, { files }, sent, folders) {
    // One answer for every fault, so that a sender learns nothing about what lies outside the roots.
    const cwd = yield* realFolder(sent.cwd, folders).pipe(
      Effect.filterOrFail((real) => guard.roots.some((root) => contains(root, real)) && !holdsConfig(real)),
      Effect.mapError(() =>
        refusal(
          "transfer.cwd",
          `${quoted(sent.cwd)} is not a working folder under ${guard.roots.join(" or ")}. Choose one with --cwd`,
        ),
      ),
    )
    const table = yield* profile.current
    const agent = yield* configuredProfile(table, sent.harness)
    const { file, notes } = yield* guardSession(table, guard, agent, { ...sent, cwd })
    yield* checkStores(file, files)
    // Without a store of its own, the id could only name a session that already lives on this machine.
    const hasStore = files.some(({ path, size }) => isNativePath(path) && size > 0)
    return { notes, file: hasStore ? file : { ...file, agentSessionId: undefined, agentIsBlank: undefined } }
  })

  const covers: Service["covers"] = (roots, folder) =>
    Effect.gen(function* () {
      const real = yield* realFolder(folder, "planned")
      return (yield* Effect.forEach(roots, (root) => realFolder(root, "planned"))).some((root) => contains(root, real))
    }).pipe(Effect.orElseSucceed(() => false))

  return TransferGuard.of({ admit, checkManifest, session, covers })
})

export const layer = Layer.effect(TransferGuard, make)
