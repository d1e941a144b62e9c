// The execution boundary: no tool reaches the driver except through here.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import { surfaceNeeded, toolLabel } from "../../../domain/computerTools.ts"
import { missingSurface, reliesOn, type Surface, type Verdict } from "../../../domain/consent.ts"
import { ConsentRequired, type DriverFailed } from "../../../domain/helperProtocol.ts"
import { ConsentHost } from "../../../services/ConsentHost.ts"
import { Driver, type ToolCall } from "../../../services/Driver.ts"

/** A revoke is pushed. Asking again as well stops a call whose host or daemon has frozen. */
const recheckEvery = "250 millis"

export interface Gate {
  readonly inventory: Effect.Effect<unknown, DriverFailed>
  /** Interrupting it stops the tool. */
  readonly run: (call: ToolCall, caller: string) => Effect.Effect<unknown, ConsentRequired | DriverFailed>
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

  yield* host.onWithdrawn(driver.halt)

  const running = new Set<(verdict: Verdict) => void>()
  const someRun = Effect.unsafeMakeLatch(false)
  yield* Effect.gen(function* () {
    yield* someRun.await
    yield* Effect.sleep(recheckEvery)
    // The answer says nothing of a call that starts later, under a newer grant.
    const asking = [...running]
    if (asking.length === 0) return someRun.unsafeClose()
    const { verdict } = yield* host.current
    for (const recheck of asking) recheck(verdict)
  }).pipe(Effect.forever, Effect.interruptible, Effect.forkScoped)

  const run: Gate["run"] = Effect.fnUntraced(function* (call, caller) {
    const started = yield* Effect.either(ready)
    const inventory = Either.getOrUndefined(started)?.inventory
    const needs = surfaceNeeded(inventory, call.name, call.arguments)
    const outcome = yield* Deferred.make<unknown, ConsentRequired | DriverFailed>()

    // Listening starts before the question: a revoke may overtake the answer that it makes stale.
    let withdrawn: Surface | undefined
    function withdraw(surface: Surface): void {
      if (!reliesOn(needs, surface)) return
      withdrawn = surface
      Deferred.unsafeDone(outcome, new ConsentRequired({ surface, hasHost: true, wasStopped: true }))
    }
    yield* host.onWithdrawn(withdraw)

    let stop: (() => void) | undefined
    const { verdict, hasHost } = yield* host.askFor({ tool: toolLabel(inventory, call.name), surface: needs, caller })
    function recheck(later: Verdict): void {
      const lost = missingSurface(later, needs)
      if (lost === undefined) return
      stop = () => driver.halt(lost)
      withdraw(lost)
    }
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        running.delete(recheck)
        stop?.()
      }),
    )

    const missing = missingSurface(verdict, needs) ?? withdrawn
    if (missing !== undefined) {
      refused(call.name, missing, caller)
      return yield* new ConsentRequired({ surface: missing, hasHost })
    }
    if (Either.isLeft(started)) return yield* started.left
    const cancel = started.right.start(call, needs, (result) => {
      stop = undefined
      Deferred.unsafeDone(outcome, result)
    })
    stop = needs === "control" ? () => driver.halt("control") : cancel

    running.add(recheck)
    someRun.unsafeOpen()
    return yield* Deferred.await(outcome)
  }, Effect.scoped)

  return { run, refused, inventory: Effect.map(ready, ({ inventory }) => inventory) }
})
