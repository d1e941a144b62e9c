// The two ends of a move. Each serves one chat, and its steps come in the order given here.
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { ConnectionLost, RpcFailure } from "../domain/jsonRpc.ts"
import type {
  Address,
  Cargo,
  EarlierMove,
  EndError,
  Held,
  MoveId,
  Outline,
  PageRef,
  Placement,
  Receipt,
  Whereabouts,
  Wishes,
} from "../domain/move.ts"
import type { Pack, Stock } from "../domain/work.ts"

/** The other machine said no. */
export class HostRefused extends Data.TaggedError("HostRefused")<{
  readonly reason: string | undefined
  readonly message: string
}> {}

/** The other machine cannot be reached. Whether it acted on the last request is unknown. */
export class HostUnreachable extends Data.TaggedError("HostUnreachable")<{
  readonly reason: "ssh.failed" | "ssh.no_acpmux" | "ssh.lost"
  readonly message: string
}> {}

export type MoveError = EndError | ConnectionLost | RpcFailure | HostRefused | HostUnreachable

type Step<A> = Effect.Effect<A, MoveError>

export class MoveSource extends Context.Tag("acpmux/MoveSource")<
  MoveSource,
  {
    readonly locate: (session: string) => Step<Whereabouts>
    /** For a chat that is not live. Refuses unless its move goes to this address. */
    readonly rejoin: (to: Address) => Step<EarlierMove>
    /** Freezes nothing. */
    readonly describe: (options: { readonly interrupt: boolean; readonly withFiles: boolean }) => Step<Outline>
    /** For a dry run: the pack that would travel. */
    readonly estimate: (stock: Stock) => Step<Pack>
    /** Freezes the chat, or takes up the move that was rejoined. */
    readonly begin: (to: Address, stock: Stock | null) => Step<Cargo>
    /**
     * Until session.json has been read to its end, a source that hears nothing more gives the move up by itself.
     * The bytes may be a view of `into`.
     */
    readonly read: (page: PageRef, into?: Buffer) => Step<Buffer>
    /** The chat lives at the target from now on. */
    readonly commit: Step<void>
    /** The chat lives here again. Only for a move that the target has forgotten. */
    readonly abort: Step<void>
  }
>() {}

export class MoveTarget extends Context.Tag("acpmux/MoveTarget")<
  MoveTarget,
  {
    readonly address: Step<Address>
    /** What became of an earlier attempt. An `open` one can go on. */
    readonly recall: (move: MoveId) => Step<"landed" | "open" | "forgotten">
    /** Chooses the folder and the guard, and gives each refusal that can be foreseen. */
    readonly prepare: (outline: Outline, wishes: Wishes) => Step<Placement>
    readonly receive: (cargo: Cargo) => Step<Held>
    /** Pages may come out of order. */
    readonly write: (page: PageRef, bytes: Buffer) => Step<void>
    /** The work and the chat, or neither. */
    readonly land: Step<Receipt>
    /** Whether the move has landed. If it has not, it never will. */
    readonly forget: (move: MoveId) => Step<boolean>
  }
>() {}
