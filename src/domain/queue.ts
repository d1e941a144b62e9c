// The records that put a prompt in the queue, change it there, and start its turn.
import * as Either from "effect/Either"
import type { Prompt } from "./acp.ts"
import { promptText, textBlock } from "./content.ts"
import type { Activity, Queued, Submission } from "./activity.ts"
import { type Actor, stricter } from "./actor.ts"
import { InvalidParams, LimitExceeded } from "./errors.ts"
import { type Entry, mux } from "./events.ts"
import { limits } from "./limits.ts"
import { abbreviate } from "./text.ts"
import type { QueueEdit } from "./turn.ts"

/** A prompt is given as blocks or as text. */
export function promptFrom(given: Pick<QueueEdit, "prompt" | "text">): Either.Either<Prompt, InvalidParams> {
  const prompt = given.prompt ?? (given.text === undefined ? [] : [textBlock(given.text)])
  return promptText(prompt).trim() === ""
    ? Either.left(new InvalidParams({ message: "the prompt is empty" }))
    : Either.right(prompt)
}

export function enqueue({ queue }: Activity, submission: Submission): Either.Either<Entry, LimitExceeded> {
  const limit = limits.queuedPrompts
  if (queue.length >= limit) {
    const message = `${limit} prompts are waiting in this chat, which is the limit. See them: acpmux queue SESSION`
    return Either.left(new LimitExceeded({ reason: "queue.full", message, limit }))
  }
  return Either.right(mux("queued", { ...submission, text: promptText(submission.prompt), position: queue.length + 1 }))
}

export const withdraw = ({ promptId, turnId }: Submission, left: number): Entry =>
  mux("queue_removed", { promptId, turnId, queued: left })

export function openTurn({ queue }: Activity, { prompt, promptId, turnId, client, control }: Submission): Array<Entry> {
  const text = promptText(prompt)
  const isPlain = prompt.length === 1 && prompt[0]?.type === "text"
  const wasQueued = queue.some((item) => item.turnId === turnId)
  return [
    ...(wasQueued ? [mux("dequeued", { promptId, turnId, queued: queue.length - 1 })] : []),
    mux("user_message", { text, client, promptId, turnId, ...(isPlain ? {} : { prompt }) }),
    mux("turn_started", { prompt: abbreviate(text, 200), client, promptId, turnId, control }),
  ]
}

function reorder({ queue }: Activity, { promptId }: Queued, index: number, next?: true): Entry {
  const others = queue.map((item) => item.promptId).filter((id) => id !== promptId)
  return mux("queue_order", { promptId, order: others.toSpliced(index, 0, promptId), next })
}

/** No records if the prompt no longer waits. */
export function editRecords(
  activity: Activity,
  edit: QueueEdit,
  editor: Actor,
): Either.Either<Array<Entry>, InvalidParams> {
  const missing = (field: string): Either.Either<never, InvalidParams> =>
    Either.left(new InvalidParams({ message: `${edit.op} needs ${field}` }))
  const { queue } = activity
  const item = queue.find(({ promptId }) => promptId === edit.promptId)
  if (edit.promptId === undefined) {
    return edit.op === "resume" ? Either.right([mux("queue_resumed", { queued: queue.length })]) : missing("promptId")
  }
  if (item === undefined) return Either.right([])
  const { promptId, turnId } = item
  switch (edit.op) {
    case "update":
      return Either.map(promptFrom(edit), (prompt) => {
        const control = stricter(item.control, editor.control)
        const trustGate = item.trustGate || editor.trustGate
        return [mux("queue_updated", { promptId, turnId, text: promptText(prompt), prompt, control, trustGate })]
      })
    case "move":
      return edit.index === undefined ? missing("index") : Either.right([reorder(activity, item, edit.index)])
    case "resume":
      return Either.right([mux("queue_resumed", { queued: queue.length, promptIds: [promptId] })])
    case "send_now":
    case "interrupt":
      return Either.right([reorder(activity, item, 0, true)])
  }
}
