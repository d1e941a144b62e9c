import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberMap from "effect/FiberMap"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { requireUnfrozen } from "../../domain/chatState.ts"
import { AgentFailed } from "../../domain/errors.ts"
import { type Entry, mux } from "../../domain/events.ts"
import { cancelPending } from "../../domain/recovery.ts"
import { modeOf } from "../../domain/sessionFile.ts"
import { reachOf, wantedMode } from "../../harness/asking.ts"
import { type Agent, AgentLedger, Agents } from "../../services/Agents.ts"
import type { Chat } from "../../services/Chats.ts"
import type { FileSystem } from "../../services/FileSystem.ts"
import type { Home } from "../../services/Home.ts"
import { OutsideChats } from "../../services/OutsideChats.ts"
import type { Permissions } from "../../services/Permissions.ts"
import { Processes } from "../../services/Processes.ts"
import { Profile } from "../../services/Profile.ts"
import type { Sandbox } from "../../services/Sandbox.ts"
import type { Trust } from "../../services/Trust.ts"
import { makeKeyedLock } from "../keyedLock.ts"
import { agentOf } from "./agentOf.ts"
import { planLaunch } from "./command.ts"
import { spawnFailure, withLastWords } from "./failures.ts"
import { handshake } from "./handshake.ts"
import { type Link, openLink } from "./link.ts"

type Service = Agents["Type"]
type LaunchServices = FileSystem | Home | Trust | Sandbox | Permissions

interface Running {
  readonly agent: Agent
  readonly link: Link
  readonly scope: Scope.CloseableScope
  users: number
}

const make = Effect.gen(function* () {
  const profile = yield* Profile
  const processes = yield* Processes
  const ledger = yield* AgentLedger
  const outside = yield* OutsideChats
  const services = Context.omit(Scope.Scope)(yield* Effect.context<LaunchServices | Scope.Scope>())
  const running = new Map<Chat, Running>()
  const lock = makeKeyedLock()

  const end = Effect.fnUntraced(function* (chat: Chat, ending: Running | undefined, record: Entry) {
    if (ending === undefined || running.get(chat) !== ending) return
    yield* Scope.close(ending.scope, Exit.void)
    running.delete(chat)
    yield* Effect.ignoreLogged(chat.transact((state) => Effect.succeed([...cancelPending(state), record])))
  }, Effect.uninterruptible)

  const endAll = (): Effect.Effect<void> =>
    Effect.forEach([...running], ([chat, each]) => end(chat, each, mux("stopped", { reason: "shutdown" })), {
      concurrency: "unbounded",
      discard: true,
    })
  yield* Effect.addFinalizer(endAll)
  const idleTimers = yield* FiberMap.make<Chat>()
  const fork = yield* FiberSet.makeRuntime()

  const launch = Effect.fnUntraced(function* (chat: Chat) {
    const table = yield* profile.current
    const { file } = chat.state()
    const { command, wishes } = yield* planLaunch(table, file)
    // Opened before the spawn, so that it closes after the process has ended.
    const afterExit = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const child = yield* Effect.mapError(processes.spawn(command), (error) =>
      spawnFailure(file, command.argv[0], error),
    )
    yield* Scope.addFinalizer(afterExit, ledger.leave(child.pid))
    yield* ledger.enter(child.pid)
    const link = yield* openLink(chat, child)
    const seconds = table.config.agents?.startSeconds ?? 60
    const records = yield* Effect.timeoutFail(handshake(link, table, file, wishes), {
      duration: `${seconds} seconds`,
      onTimeout: () => {
        const message = withLastWords(
          `${file.harness} did not answer as an ACP agent in ${seconds} s.`,
          link.lastWords(),
        )
        return new AgentFailed({ reason: "agent.start_timeout", message })
      },
    })
    link.phase = "ready"
    yield* chat.note(records)
    return link
  }, Effect.provide(services))

  const start = (chat: Chat) =>
    Effect.uninterruptibleMask(
      Effect.fnUntraced(function* (restore) {
        const scope = yield* Scope.make()
        const link = yield* Effect.onError(restore(Scope.extend(launch(chat), scope)), () =>
          Scope.close(scope, Exit.void),
        )
        const started: Running = { agent: agentOf(chat, link, profile.lastGood), link, scope, users: 0 }
        running.set(chat, started)
        fork(Effect.flatMap(link.lost, ({ message }) => lock(chat.id)(end(chat, started, mux("exited", { message })))))
        return started
      }),
    )

  /** An agent may have widened its own mode since. It keeps that only if the person chose an "always allow". */
  const reassertMode = Effect.fnUntraced(function* (chat: Chat, { agent, link }: Running) {
    const table = profile.lastGood()
    const { file } = chat.state()
    const [mode, wanted] = [modeOf(file), wantedMode(table, file)]
    if (mode === undefined || wanted === undefined || link.holdsGrant) return
    if (reachOf(table, file, mode) <= reachOf(table, file, wanted)) return
    yield* Effect.catchTag(
      agent.setMode(wanted),
      "InvalidParams",
      ({ message }) => new AgentFailed({ reason: "agent.mode_unverified", message }),
    )
  })

  const release = (chat: Chat, used: Running): Effect.Effect<unknown> =>
    Effect.suspend(() => {
      if (--used.users > 0) return Effect.void
      const idle = Effect.sleep(`${profile.lastGood().config.agents?.idleSeconds ?? 600} seconds`).pipe(
        Effect.zipRight(chat.until(({ pending }) => pending.length === 0)),
      )
      const stop = Effect.suspend(() =>
        end(chat, used.users === 0 ? used : undefined, mux("stopped", { reason: "idle" })),
      )
      return FiberMap.run(idleTimers, chat, Effect.interruptible(Effect.zipRight(idle, lock(chat.id)(stop))))
    })

  const use: Service["use"] = (chat) =>
    Effect.gen(function* () {
      yield* requireUnfrozen(chat.state())
      yield* outside.requireNoOtherWriter(chat.state().file)
      const known = running.get(chat)
      if (known?.link.isLost()) yield* end(chat, known, mux("exited", { message: (yield* known.link.lost).message }))
      else if (known?.users === 0 && known.link.isSpent) yield* end(chat, known, mux("stopped", { reason: "failed" }))
      // It would answer without knowing those turns, and its next write would branch them off.
      else if (known?.users === 0 && (yield* outside.wentOnOutside(chat.state().file))) {
        yield* end(chat, known, mux("stopped", { reason: "outdated" }))
      }
      const used = running.get(chat) ?? (yield* start(chat))
      yield* Effect.acquireRelease(
        Effect.sync(() => used.users++),
        () => release(chat, used),
      )
      if (used.users === 1) yield* reassertMode(chat, used)
      return used.agent
    }).pipe(lock(chat.id))

  return Agents.of({
    use,
    stop: (chat) =>
      lock(chat.id)(Effect.suspend(() => end(chat, running.get(chat), mux("stopped", { reason: "requested" })))),
    holdsGrant: (chat) => running.get(chat)?.link.holdsGrant ?? false,
    liveCount: () => running.size,
  })
})

export const layer: Layer.Layer<Agents, never, LaunchServices | Profile | Processes | AgentLedger | OutsideChats> =
  Layer.scoped(Agents, make)
