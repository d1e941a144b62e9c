// The execution boundary: no tool reaches the driver except through here.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import type * as Scope from "effect/Scope"
import { surfaceNeeded, toolLabel } from "../../../domain/computerTools.ts"
import { missingSurface, reliesOn, type Surface } from "../../../domain/consent.ts"
import { ConsentRequired, type DriverFailed } from "../../../domain/helperProtocol.ts"
import { ConsentHost, type HostAnswer } from "../../../services/ConsentHost.ts"
import { Driver, type ToolCall } from "../../../services/Driver.ts"

/** A revoke is pushed. Asking again as well stops a call whose host or daemon has frozen. */
const recheckEvery = "250 millis"

type Outcome = Effect.Effect<unknown, ConsentRequired | DriverFailed>

interface Call {
  readonly needs: Surface
  readonly outcome: Deferred.Deferred<unknown, ConsentRequired | DriverFailed>
  withdrawn?: Surface
  /** Set while the driver has it. */
  cancel?: (() => void) | undefined
}

export interface Gate {
  readonly inventory: Effect.Effect<unknown, DriverFailed>
  /** Interrupting it stops the tool. */
  readonly run: (call: ToolCall, caller: string) => Outcome
  /** Records a call that a bridge turned down itself. */
  readonly refused: (name: string, surface: Surface, caller: string) => void
}

export const makeGate: Effect.Effect<Gate, never, ConsentHost | Driver | Scope.Scope> = Effect.gen(function* () {
  const host = yield* ConsentHost
  const driver = yield* Driver
  /** For naming tools in the log alone. */
  let lastInventory: unknown
  const ready = Effect.tap(driver.ready, ({ inventory }) => void (lastInventory = inventory))
  const refused: Gate["refused"] = (name, surface, caller) =>
    host.reportRefusal({ surface, tool: toolLabel(lastInventory, name), caller })

  /** A call is here from before its question: a revoke may overtake the answer that it makes stale. */
  const calls = new Set<Call>()
  function withdraw(surface: Surface, among: Iterable<Call> = calls): void {
    for (const call of among) {
      if (!reliesOn(call.needs, surface)) continue
      call.withdrawn = surface
      Deferred.unsafeDone(call.outcome, new ConsentRequired({ surface, hasHost: true, wasStopped: true }))
    }
  }
  yield* host.onWithdrawn((surface) => {
    driver.halt(surface)
    withdraw(surface)
  })

  const someRun = Effect.unsafeMakeLatch(false)
  yield* Effect.gen(function* () {
    yield* someRun.await
    yield* Effect.sleep(recheckEvery)
    // The answer says nothing of a call that starts later, under a newer grant.
    const running = [...calls].filter(({ cancel }) => cancel !== undefined)
    if (running.length === 0) return someRun.unsafeClose()
    const lost = missingSurface((yield* host.current).verdict, "control")
    if (lost !== undefined) withdraw(lost, running)
  }).pipe(Effect.forever, Effect.interruptible, Effect.forkScoped)

  /** Drivers type on through a cancel, so only a look that still has consent is merely cancelled. */
  function stop({ cancel, needs, withdrawn }: Call): void {
    if (cancel === undefined) return
    if (needs === "screen" && withdrawn === undefined) cancel()
    else driver.halt(needs)
  }

  const run: Gate["run"] = (toolCall, caller) =>
    Effect.flatMap(Effect.either(ready), (started) => {
      const inventory = Either.getOrUndefined(started)?.inventory
      const needs = surfaceNeeded(inventory, toolCall.name, toolCall.arguments)
      const call: Call = { needs, outcome: Deferred.unsafeMake(FiberId.none) }
      const announced = host.announce({ tool: toolLabel(inventory, toolCall.name), surface: needs, caller })

      function startIfAllowed({ verdict, hasHost }: HostAnswer): Outcome {
        const missing = missingSurface(verdict, needs) ?? call.withdrawn
        if (missing !== undefined) {
          refused(toolCall.name, missing, caller)
          return new ConsentRequired({ surface: missing, hasHost })
        }
        if (Either.isLeft(started)) return started.left
        call.cancel = started.right.start(toolCall, needs, (result) => {
          call.cancel = undefined
          Deferred.unsafeDone(call.outcome, result)
        })
        someRun.unsafeOpen()
        return Deferred.await(call.outcome)
      }

      return Effect.sync(() => calls.add(call)).pipe(
        Effect.zipRight(announced.ask),
        Effect.flatMap(startIfAllowed),
        Effect.onExit((exit) =>
          Effect.sync(() => {
            calls.delete(call)
            stop(call)
            announced.end(Exit.isFailure(exit))
          }),
        ),
      )
    })

  return { run, refused, inventory: Effect.map(ready, ({ inventory }) => inventory) }
})
