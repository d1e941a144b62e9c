// Answers the helper's questions with the daemon's word, and passes on what the helper reports.
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { deadlines, isSurface, type Surface, type ToolUse } from "../../../domain/consent.ts"
import type { JsonObject } from "../../../domain/json.ts"
import { eachObject, type JsonLines } from "../jsonLines.ts"
import { sharedTimeout } from "../sharedTimeout.ts"
import type { DaemonLink } from "./daemonLink.ts"

interface RelayHooks {
  /** While true, the person has revoked and the daemon has yet to say so. */
  readonly isRevoking: () => boolean
  readonly onActivity: (ran?: ToolUse) => void
  /** For a helper that does not stop an action when told to. */
  readonly killDriver: () => void
}

export interface Relay {
  /** Ends with the connection. */
  readonly run: Effect.Effect<void>
  readonly withdraw: (surface: Surface) => void
}

const helperGetsToStop = "100 millis"

const useOf = ({ tool, surface, caller }: JsonObject): ToolUse | undefined =>
  typeof tool === "string" && isSurface(surface) && typeof caller === "string" ? { tool, surface, caller } : undefined

export const makeRelay = (
  helper: JsonLines,
  daemon: DaemonLink,
  hooks: RelayHooks,
): Effect.Effect<Relay, never, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime()
    const inTime = yield* sharedTimeout(deadlines.host)
    const calls = new Map<number, ToolUse>()

    /** The daemon is asked the same thing whatever else the question holds. */
    const answer = (id: number): Effect.Effect<void> =>
      daemon.next.pipe(
        Effect.flatMap(({ peer }) => {
          const use = calls.get(id)
          return peer.request("_acpmux/machine_consent_get", use === undefined ? {} : { call: { id, ...use } })
        }),
        inTime,
        Effect.filterOrFail(() => !hooks.isRevoking()),
        Effect.match({
          onFailure: () => helper.send({ type: "machine_consent", id, ok: false }),
          onSuccess(result) {
            helper.send({ type: "machine_consent", id, ok: true, result })
            // Only now does the daemon list the call as in use.
            if (calls.has(id)) hooks.onActivity()
          },
        }),
      )

    function end(id: number, stopped: boolean): void {
      const use = calls.get(id)
      if (!calls.delete(id)) return
      daemon.now()?.peer.notify("_acpmux/machine_call_ended", { id, stopped })
      hooks.onActivity(stopped ? undefined : use)
    }

    const recordRefusal = (surface: Surface, message: JsonObject): Effect.Effect<void> =>
      Effect.flatMap(daemon.next, ({ call }) =>
        call("_acpmux/machine_consent_refused", useOf(message) ?? { surface }),
      ).pipe(
        inTime,
        Effect.ignore,
        Effect.map(() => hooks.onActivity()),
      )

    function hear(message: JsonObject): void {
      const { type, id, surface } = message
      if (type === "consent_refused" && isSurface(surface)) fork(recordRefusal(surface, message))
      if (typeof id !== "number" || !Number.isSafeInteger(id)) return
      const use = type === "tool_call" ? useOf(message) : undefined
      if (use !== undefined) calls.set(id, use)
      else if (type === "machine_consent") fork(answer(id))
      else if (type === "tool_ended") end(id, message.stopped === true)
    }

    yield* Effect.addFinalizer(() => Effect.sync(() => [...calls.keys()].forEach((id) => end(id, true))))

    return {
      run: eachObject(helper, (message) => Effect.sync(() => hear(message))),
      withdraw(surface) {
        helper.send({ type: "consent_withdrawn", surface })
        const actions = [...calls].filter(([, use]) => use.surface === "control")
        const insist = Effect.sync(() => actions.some(([id]) => calls.has(id)) && hooks.killDriver())
        if (actions.length > 0) fork(Effect.delay(insist, helperGetsToStop))
      },
    }
  })
