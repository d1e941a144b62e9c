// What the daemon keeps in memory about one chat's turns. All that must outlast it is in the log.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import type { Submission } from "../../domain/activity.ts"
import type { ChatError } from "../../domain/errors.ts"
import type { PromptResult } from "../../domain/turn.ts"
import type { Ticket } from "../../services/Turns.ts"

const remembered = 64

export class Lane {
  /** Open while no turn runs or is about to. */
  readonly idle: Effect.Latch = Effect.unsafeMakeLatch(true)
  isBusy = false
  /** The prompt that runs or waits for its agent, and the latch that cancels it. */
  current: { readonly promptId: string; readonly cancelled: Effect.Latch } | undefined
  /** Prompts that are being recorded, are pending, or were among the last to finish. */
  readonly tickets = new Map<string, Deferred.Deferred<Ticket, ChatError>>()
  private readonly outcomes = new Map<string, Deferred.Deferred<PromptResult, ChatError>>()
  private readonly finished: Array<string> = []

  ticketFor({ promptId, turnId }: Pick<Submission, "promptId" | "turnId">, position?: number): Ticket {
    const outcome = this.outcomes.get(turnId) ?? Deferred.unsafeMake<PromptResult, ChatError>(FiberId.none)
    this.outcomes.set(turnId, outcome)
    return { promptId, turnId, position, duplicate: false, outcome: Deferred.await(outcome) }
  }

  /** Answers whoever waits for a prompt. Unless `isFinal`, a repeat of it is decided by the log. */
  settle(
    { promptId, turnId }: Pick<Submission, "promptId" | "turnId">,
    outcome: Exit.Exit<PromptResult, ChatError>,
    isFinal: boolean,
  ): void {
    const waiting = this.outcomes.get(turnId)
    this.outcomes.delete(turnId)
    if (isFinal) this.finished.push(promptId)
    else this.tickets.delete(promptId)
    for (const oldest of this.finished.splice(0, this.finished.length - remembered)) this.tickets.delete(oldest)
    if (waiting !== undefined) Deferred.unsafeDone(waiting, outcome)
  }
}

export const withdrawn = ({ promptId, turnId }: Pick<Submission, "promptId" | "turnId">): PromptResult => ({
  stopReason: "cancelled",
  _meta: { acpmux: { promptId, turnId, withdrawn: true } },
})
