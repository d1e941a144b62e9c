// The records that freeze a chat for a move, and that end the move one way or the other.
import * as Effect from "effect/Effect"
import { v7 as uuid } from "uuid"
import { textBlock } from "../../domain/content.ts"
import type { Activity, Turn } from "../../domain/activity.ts"
import { requireUnfrozen } from "../../domain/chatState.ts"
import { type Entry, mux } from "../../domain/events.ts"
import type { JsonObject } from "../../domain/json.ts"
import { type BeginRequest, refusal, type TransferRefused } from "../../domain/transfer.ts"
import type { Chat } from "../../services/Chats.ts"
import { Turns } from "../../services/Turns.ts"

const carryOnText =
  "Your last turn was stopped so that this chat could move to another machine or folder. " +
  "Check the state of the work, then carry on where you left off."

export const busy = (name: string): TransferRefused =>
  refusal("transfer.busy", `${name} is in the middle of a turn. Wait for it, or stop it and carry on with --interrupt`)

/** It takes the stopped turn's control, and the head of the queue. */
function carryOn({ queue }: Activity, { client, control }: Turn, promptId: string): Array<Entry> {
  const prompt = { text: carryOnText, prompt: [textBlock(carryOnText)], control, trustGate: control === "web" }
  return [
    mux("queued", { ...prompt, client, position: 1, promptId, turnId: uuid() }),
    mux("queue_order", { promptId, order: [promptId, ...queue.map((item) => item.promptId)] }),
  ]
}

export const withdraw = ({ queue }: Activity, only?: string): Array<Entry> =>
  queue
    .filter(({ promptId }) => only === undefined || promptId === only)
    .map(({ promptId, turnId }, index) => mux("queue_removed", { promptId, turnId, queued: queue.length - index - 1 }))

/** Does nothing if the chat is no longer in that move. */
export const thaw = (chat: Chat, transferId: string, details: JsonObject = {}) =>
  chat.transact(({ moving }) =>
    Effect.succeed(moving?.transferId === transferId ? [mux("transfer_aborted", { transferId, ...details })] : []),
  )

/** Freezes the chat and waits for its turn to end. Gives whether a prompt to carry on was queued. */
export const freeze = Effect.fnUntraced(function* (
  chat: Chat,
  move: { readonly transferId: string; readonly epoch: number },
  request: BeginRequest,
) {
  const turns = yield* Turns
  const carryOnId = uuid()
  // Queued together with the freeze, so that no crash can stop the turn and lose its continuation.
  const records = yield* chat.transact((state) =>
    Effect.as(requireUnfrozen(state), [
      mux("transfer_out", { ...move, to: request.to }),
      ...(request.interrupt && request.carryOn && state.turn !== null ? carryOn(state, state.turn, carryOnId) : []),
    ]),
  )
  const wasStopped = (): boolean => chat.state().turn === null && chat.state().file.lastTurn?.status === "cancelled"
  const dropUnlessStopped = chat.transact((state) => Effect.succeed(wasStopped() ? [] : withdraw(state, carryOnId)))

  if (request.interrupt) yield* turns.cancel(chat)
  if (turns.isBusy(chat)) {
    const { name } = chat.state().file
    yield* Effect.timeoutFail(turns.awaitIdle(chat), {
      duration: request.interrupt ? "20 seconds" : "2 seconds",
      onTimeout: () => (request.interrupt ? refusal("transfer.busy", `the turn of ${name} did not stop`) : busy(name)),
    })
  }
  yield* dropUnlessStopped
  return records.length > 1 && wasStopped()
})
