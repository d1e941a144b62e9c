// The records that end a turn, also one that a restart cut off.
import type { Activity, Turn } from "./activity.ts"
import type { ChatState } from "./chatState.ts"
import { type Entry, mux } from "./events.ts"
import type { JsonObject } from "./json.ts"
import type { TurnStatus } from "./summary.ts"

export const cancelPending = ({ pending }: Activity): Array<Entry> =>
  pending.map(({ permissionId }) => mux("permission_decision", { permissionId, outcome: { outcome: "cancelled" } }))

export function holdQueue({ queue }: Activity, cause: JsonObject): Array<Entry> {
  const held = queue.filter((item) => !item.held).map(({ promptId }) => promptId)
  return held.length === 0 ? [] : [mux("queue_paused", { ...cause, held })]
}

/** The hold comes first: a crash between the two records must not let the queue run on after a failure. */
export const endTurn = (
  activity: Activity,
  { turnId, turnSeq, promptId }: Turn,
  result: JsonObject & { readonly status: TurnStatus },
): Array<Entry> => [
  ...cancelPending(activity),
  ...(result.status === "failed" ? holdQueue(activity, { turnId }) : []),
  mux("turn_result", { ...result, turnId, turnSeq, promptId }),
]

/** The agent may or may not have had the prompt, so only the user can send it again. */
export function afterRestart(state: ChatState): Array<Entry> {
  if (state.turn === null) return cancelPending(state)
  const errorText =
    "the daemon stopped during this turn, so the agent may have done all, some or none of it. " +
    `To send the prompt again: acpmux send ${state.file.name} --again`
  return endTurn(state, state.turn, { status: "failed", detail: "outcome_unknown", errorText, unread: true })
}
