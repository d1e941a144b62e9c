import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Actor } from "../domain/actor.ts"
import type {
  BeginRequest,
  CheckRequest,
  EndRequest,
  FilePage,
  FinishRequest,
  Forecast,
  Landing,
  MoveRef,
  MoveStatus,
  Offer,
  Plan,
  PrecheckRequest,
  ReadRequest,
  ReceiveRequest,
  Reception,
  StatusRequest,
  TransferError,
  WriteRequest,
} from "../domain/transfer.ts"
import type { Chat } from "./Chats.ts"

type Step<A> = Effect.Effect<A, TransferError>

/** The side that a chat leaves. It stays frozen from begin until it is known whether it landed, across restarts. */
export class TransferSource extends Context.Tag("acpmux/TransferSource")<
  TransferSource,
  {
    /** Freezes nothing. It refuses as `begin` would, except that the chat may be in a move. */
    readonly plan: (request: BeginRequest, actor: Actor) => Step<Plan>
    /** A failure or an interruption leaves the chat unfrozen. */
    readonly begin: (request: BeginRequest, actor: Actor) => Step<Offer>
    readonly read: (request: ReadRequest) => Step<FilePage>
    /** Keeps the watchdog away, as a read does. */
    readonly renew: (request: MoveRef) => Step<void>
    readonly commit: (request: EndRequest) => Step<Chat>
    readonly abort: (request: EndRequest) => Step<Chat>
    readonly status: (request: StatusRequest) => Step<MoveStatus>
  }
>() {}

/** The side that a chat comes to. Receive, write, finish and forget of one chat exclude each other. */
export class TransferTarget extends Context.Tag("acpmux/TransferTarget")<
  TransferTarget,
  {
    /** Refuses as `receive` and `finish` would, as far as that needs no file, and writes nothing. */
    readonly check: (request: CheckRequest, actor: Actor) => Step<Forecast>
    readonly receive: (request: ReceiveRequest, actor: Actor) => Step<Reception>
    /** Gives the next offset. */
    readonly write: (request: WriteRequest, actor: Actor) => Step<number>
    /** Does finish's work on what has arrived so far. Finish gives the same answer with or without it. */
    readonly precheck: (request: PrecheckRequest, actor: Actor) => Step<void>
    /** All or nothing. A repeat answers as the first call did, and imports nothing. */
    readonly finish: (request: FinishRequest, actor: Actor) => Step<Landing>
    /** Whether the move landed. If it did not, it never will. */
    readonly forget: (sessionId: string, transferId: string) => Step<boolean>
    /** Makes a remote-origin chat a local one. */
    readonly claim: (sessionKey: string, actor: Actor) => Step<Chat>
  }
>() {}
