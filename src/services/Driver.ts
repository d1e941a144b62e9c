import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Surface } from "../domain/consent.ts"
import type { DriverFailed } from "../domain/helperProtocol.ts"
import type { JsonObject } from "../domain/json.ts"

export interface ToolCall {
  readonly name: string
  readonly arguments: JsonObject
}

export interface ReadyDriver {
  readonly inventory: unknown
  /**
   * Sends the call before it returns, so that nothing comes between consent and the tool. `done` is called later.
   * Gives a way to cancel it, which an action may ignore.
   */
  readonly start: (
    call: ToolCall,
    needs: Surface,
    done: (outcome: Effect.Effect<unknown, DriverFailed>) => void,
  ) => () => void
}

/** The program that sees and drives the screen. */
export class Driver extends Context.Tag("acpmux/Driver")<
  Driver,
  {
    /** Starts it if need be. */
    readonly ready: Effect.Effect<ReadyDriver, DriverFailed>
    /**
     * If any call it was sent relied on that grant, kills it at once and then releases held keys. A cancelled call
     * runs on, and a finished one may have left a button down or a recording going.
     */
    readonly halt: (withdrawn: Surface) => void
  }
>() {}
