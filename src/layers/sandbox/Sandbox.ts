// Confines a remote-origin agent with bubblewrap. docs/sandbox.md says what it may and may not do.
import { delimiter, isAbsolute, join } from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { AgentFailed } from "../../domain/errors.ts"
import { endpointOfUrl, endpointsOfRule } from "../../domain/hosts.ts"
import { contains } from "../../domain/paths.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { profileNamed } from "../../harness/profiles.ts"
import { harnessOf } from "../../harness/registry.ts"
import { Chats } from "../../services/Chats.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { type Command, Processes } from "../../services/Processes.ts"
import { Profile } from "../../services/Profile.ts"
import { Sandbox } from "../../services/Sandbox.ts"
import { type AgentHome, homeMounts, settleHome } from "./agentHome.ts"
import { CannotConfine, confinedArgv, findPrograms } from "./bubblewrap.ts"
import { confinedEnv, pathVariables } from "./environment.ts"
import { checkFolder, clearPlaceholders, disarmFolder, folderMounts, makePlaceholders } from "./folder.ts"
import { openRelays } from "./network.ts"
import { configuredPaths, programPaths, readableMounts, searchPath, secretPaths } from "./readable.ts"
import { findRepository, readGitFacts } from "./repository.ts"

function unavailable({ name }: SessionFile, error: { readonly message: string }): AgentFailed {
  const fix =
    error instanceof CannotConfine && error.fix !== undefined ? `Install it with:\n  ${error.fix}\nOr, if` : "If"
  return new AgentFailed({
    reason: "agent.sandbox_unavailable",
    message: `"${name}" came from elsewhere, so its agent runs only in the sandbox, but ${error.message}.\n${fix} you trust the chat, make it local:\n  acpmux claim ${name}`,
  })
}

const make = Effect.gen(function* () {
  const context = yield* Effect.context<FileSystem | Home | Processes>()
  const fs = yield* FileSystem
  const home = yield* Home
  const processes = yield* Processes
  const profile = yield* Profile
  const chats = yield* Chats
  const placeholders = yield* makePlaceholders
  const running = join(home.directory, "sandbox")

  function agentHomeOf({ id, harness, family }: SessionFile): AgentHome | undefined {
    const { confinement, store } = harnessOf(family) ?? {}
    const env = { ...home.env, ...profileNamed(profile.lastGood(), harness)?.env }
    return (
      confinement && store && { confinement, real: store.home(home.userHome, env), standIn: join(running, id, "home") }
    )
  }

  /** The chat is read afresh, because the agent may have begun a session since it started. */
  const settle = Effect.fnUntraced(function* (id: string) {
    const file = (yield* chats.get(id))?.state().file
    const agentHome = file && agentHomeOf(file)
    if (file !== undefined && agentHome !== undefined) {
      yield* disarmFolder(file.cwd)
      yield* settleHome(agentHome, file)
    }
    yield* fs.remove(join(running, id))
    return file
  })

  const confine = Effect.fnUntraced(function* (command: Command, file: SessionFile) {
    const { cwd } = file
    const table = yield* profile.current
    const { allowHosts = [], allowRead = [], allowCommits = false } = table.config.sandbox ?? {}
    const agentHome = agentHomeOf(file)
    if (agentHome === undefined) return yield* new CannotConfine({ message: `${file.harness} cannot run in it` })
    const { confinement } = agentHome

    // These programs run outside, so none may come from the folder that the agent writes to.
    const outside = {
      PATH: searchPath(home.env.PATH)
        .filter((folder) => !contains(cwd, folder))
        .join(delimiter),
    }
    const programs = yield* findPrograms(outside)
    yield* checkFolder(cwd, yield* secretPaths)
    const git = yield* processes.which("git", outside)
    const repository = yield* findRepository(cwd)
    const facts = git !== undefined && repository !== undefined ? yield* readGitFacts(git, repository) : undefined

    const program = (yield* processes.which(command.argv[0], command.env)) ?? command.argv[0]
    const argv = [program, ...command.argv.slice(1)] as const
    const readable = [
      ...(yield* Effect.forEach([...argv.filter((word) => isAbsolute(word)), programs.socat], programPaths)).flat(),
      ...pathVariables.flatMap((name) => searchPath(command.env[name])),
      ...(repository === undefined ? [] : [repository.top, repository.commonDir]),
      ...(yield* configuredPaths(allowRead)),
    ]

    yield* settle(file.id)
    yield* Effect.addFinalizer(() => Effect.ignoreLogged(settle(file.id)))
    const mounts = [
      ...(yield* readableMounts(cwd, command.env.PATH, readable)),
      ...(yield* folderMounts(placeholders, { cwd, repository, facts, allowCommits })),
      ...(yield* homeMounts(agentHome, file)),
    ]
    const settings = yield* ifExists(fs.readText(join(agentHome.real, confinement.settings.file)))
    const model = endpointOfUrl(confinement.modelUrl(command.env, settings))
    const relays = yield* openRelays(join(running, file.id), [
      ...(model ? [model] : []),
      ...allowHosts.flatMap(endpointsOfRule),
    ])

    const env = confinedEnv(command.env, confinement, profileNamed(table, file.harness)?.env, facts)
    return {
      ...command,
      argv: confinedArgv(programs, { argv, cwd }, mounts, relays),
      env: { ...env, HOME: home.userHome, [confinement.homeVariable]: agentHome.real },
    } satisfies Command
  })

  // What a killed daemon left.
  const left = yield* Effect.orElseSucceed(fs.list(running), () => [])
  if (left.length > 0) yield* Effect.ignore(profile.current)
  for (const id of left) {
    yield* Effect.ignoreLogged(Effect.flatMap(settle(id), (file) => (file ? clearPlaceholders(file.cwd) : Effect.void)))
  }

  return Sandbox.of({
    confine: (command, file) =>
      confine(command, file).pipe(
        Effect.mapError((error) => unavailable(file, error)),
        Effect.mapInputContext((scope: Context.Context<Scope.Scope>) => Context.merge(context, scope)),
      ),
  })
})

export const layer = Layer.scoped(Sandbox, make)
