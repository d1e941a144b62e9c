import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Surface, ToolUse, Verdict } from "../domain/consent.ts"

export interface HostAnswer {
  /** Nothing is granted if there is no host, or it is late, fails or answers anything but an exact status. */
  readonly verdict: Verdict
  readonly hasHost: boolean
}

interface AnnouncedCall {
  /** `current`, for this call. If the answer allows it, the host shows it as running until `end`. */
  readonly ask: Effect.Effect<HostAnswer>
  readonly end: (wasStopped: boolean) => void
}

/** The helper's link to the host that started it. Nothing else is a source of consent. */
export class ConsentHost extends Context.Tag("acpmux/ConsentHost")<
  ConsentHost,
  {
    /** Never cached: a revoke must refuse the very next call. */
    readonly current: Effect.Effect<HostAnswer>
    readonly announce: (use: ToolUse) => AnnouncedCall
    /** Best effort. Its `surface` is the grant that was missing. */
    readonly reportRefusal: (refusal: ToolUse) => void
    /** Calls back at once on a revoke or an expiry. Losing the host withdraws `screen`, and so everything. */
    readonly onWithdrawn: (listener: (surface: Surface) => void) => Effect.Effect<void, never, Scope.Scope>
  }
>() {}
