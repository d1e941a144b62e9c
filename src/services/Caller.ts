import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Actor, Control } from "../domain/actor.ts"
import type { ConnectionLost, RpcFailure } from "../domain/jsonRpc.ts"
import type { Channel } from "./Channel.ts"

/** One client's connection to the daemon. */
export interface Connection {
  readonly origin: Control
  readonly isAgent: boolean
  /** The name that it gave in `initialize`. */
  label: string
  readonly channel: Channel
  /** Closes when the client leaves. */
  readonly scope: Scope.Scope
  readonly notify: (method: string, params: unknown) => void
  /** Interrupting it tells the client that no answer is needed any more. */
  readonly request: (method: string, params: unknown) => Effect.Effect<unknown, RpcFailure | ConnectionLost>
}

/** Who sent the request that is being handled. */
export class Caller extends Context.Tag("acpmux/Caller")<Caller, Actor & { readonly connection: Connection }>() {}
