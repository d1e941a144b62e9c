// The driver as a child process, started on demand and again after each halt or crash.
import { mkdtempSync, readdirSync, rmdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { reliesOn, type Surface } from "../../../domain/consent.ts"
import { type DriverCommand, DriverFailed } from "../../../domain/helperProtocol.ts"
import { abbreviate } from "../../../domain/text.ts"
import { lineChannel } from "../../../rpc/wire/channel.ts"
import type { Driver, ReadyDriver } from "../../../services/Driver.ts"
import type { Home } from "../../../services/Home.ts"
import { Processes } from "../../../services/Processes.ts"
import { makeLock } from "../../keyedLock.ts"
import { signal } from "../../Processes.ts"
import { releaseInput } from "../releaseInput.ts"
import { driverError, makeDriverClient } from "../driver/driverClient.ts"

const startDeadline = "30 seconds"

/** What the host is told, so that it can show a failure, and stop the driver should the helper die. */
type DriverNews = { readonly pid: number } | { readonly error: string } | { readonly ready: true }

interface Life {
  readonly ready: Deferred.Deferred<Effect.Effect<ReadyDriver, DriverFailed>, DriverFailed>
  /** The most that any of its calls has needed. */
  needed?: Surface
  kill?: () => void
}

const workingFolder = (parent: string): Effect.Effect<string, DriverFailed, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({ try: () => mkdtempSync(join(parent, "driver-")), catch: driverError }),
    // What a driver saved under a control grant is the user's, and stays.
    (folder) => Effect.ignore(Effect.try(() => rmdirSync(folder))),
  )

/** Some drivers keep a copy of each screenshot in their working folder. */
const empty = (folder: string): Effect.Effect<void> =>
  Effect.ignoreLogged(
    Effect.try(() => {
      for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true, force: true })
    }),
  )

export const makeDriver = (
  command: DriverCommand | undefined,
  tell: (news: DriverNews) => void,
): Effect.Effect<Driver["Type"], never, Processes | Home | Scope.Scope> =>
  Effect.gen(function* () {
    const processes = yield* Processes
    const fork = yield* FiberSet.makeRuntime<Home | Processes>()
    // A new driver waits until the keys of the last one are released.
    const oneAtATime = makeLock()
    let current: Life | undefined

    function retire(life: Life): void {
      if (current === life) current = undefined
    }

    const live = Effect.fnUntraced(function* (life: Life, { argv, env, folder }: DriverCommand) {
      const hasActed = (): boolean => life.needed === "control"
      const cwd = yield* workingFolder(folder)
      yield* Effect.addFinalizer(() => (hasActed() ? releaseInput(env) : empty(cwd)))
      const child = yield* Effect.mapError(processes.spawn({ argv, env, cwd, grace: "1 second" }), driverError)
      tell({ pid: child.pid })
      let said = ""
      child.stderr.on("data", (chunk: Buffer) => (said = (said + chunk.toString()).slice(-1000)))
      const client = yield* makeDriverClient(lineChannel(child.stdout, child.stdin))
      life.kill = () => Effect.runSync(signal(-child.pid, "SIGKILL"))
      let isOver = false
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          isOver = true
          retire(life)
          if (hasActed()) life.kill?.()
        }),
      )

      let open = 0
      const tidy = Effect.suspend(() => (open === 0 && !hasActed() ? empty(cwd) : Effect.void))
      const cutShort = new DriverFailed({
        message: "the driver stopped, or its answer was too large. The call may have partly run, and is not repeated.",
      })
      const start: ReadyDriver["start"] = (call, needs, done) => {
        const cancelled = new AbortController()
        if (!hasActed()) life.needed = needs
        open++
        void client
          .call(call, cancelled.signal)
          .then(
            (result) => Effect.as(tidy, result),
            (error) => Effect.zipRight(tidy, isOver ? cutShort : driverError(error)),
          )
          .then((outcome) => {
            open--
            done(outcome)
          })
        return () => cancelled.abort()
      }

      const ended = Effect.raceFirst(client.run, Effect.delay(child.exited, "50 millis"))
      const handshake = Effect.timeoutFail(Effect.zipRight(client.connect, client.inventory), {
        duration: startDeadline,
        onTimeout: () => driverError(`it did not answer within ${startDeadline}`),
      })
      const reader = yield* Effect.forkScoped(ended)
      // Its last words may arrive just after its output has ended.
      const exitedEarly = Effect.andThen(Effect.zipRight(reader.await, Effect.sleep("50 millis")), () =>
        driverError(`${argv[0]} exited at its start. ${abbreviate(said, 300)}`),
      )
      yield* Effect.raceFirst(handshake, exitedEarly)
      yield* Deferred.succeed(
        life.ready,
        Effect.map(client.inventory, (inventory) => ({ inventory, start })),
      )
      tell({ ready: true })
      yield* reader.await
    }, Effect.scoped)

    function launch(wanted: DriverCommand): Life {
      const life: Life = { ready: Deferred.unsafeMake(FiberId.none) }
      current = life
      const failed = (error: DriverFailed) =>
        Effect.suspend(() => {
          retire(life)
          tell({ error: error.message })
          return Deferred.fail(life.ready, error)
        })
      fork(Effect.catchAll(oneAtATime(live(life, wanted)), failed))
      return life
    }

    return {
      ready: Effect.suspend(() =>
        command === undefined
          ? new DriverFailed({ message: "the helper was given no driver" })
          : Effect.flatten(Deferred.await((current ?? launch(command)).ready)),
      ),
      halt(withdrawn) {
        if (current?.needed === undefined || !reliesOn(current.needed, withdrawn)) return
        current.kill?.()
        retire(current)
      },
    }
  })
