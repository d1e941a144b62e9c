// What the log says of a prompt that was sent before.
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { StorageFailed } from "../../domain/errors.ts"
import { digText } from "../../domain/json.ts"
import type { PromptResult } from "../../domain/turn.ts"
import type { Chat } from "../../services/Chats.ts"

const fates = new Set(["queued", "user_message", "turn_result", "queue_removed", "prompt_refused"])

/** Undefined if it never came, or was refused and so may come again. The newest record about it decides. */
export const pastOutcome = (chat: Chat, promptId: string): Effect.Effect<PromptResult | undefined, StorageFailed> =>
  chat.read({ newestFirst: true, kinds: ({ dir, kind }) => dir === "mux" && fates.has(kind) }).pipe(
    Stream.filter(({ msg }) => msg.promptId === promptId),
    Stream.runHead,
    Effect.map((newest) => {
      if (newest._tag === "None" || newest.value.kind === "prompt_refused") return undefined
      const { kind, msg } = newest.value
      const status = kind === "queue_removed" ? "withdrawn" : (digText(msg, "status") ?? "interrupted")
      const turnId = digText(msg, "turnId") ?? ""
      return {
        stopReason: digText(msg, "stopReason") ?? (status === "completed" ? "end_turn" : "cancelled"),
        _meta: { acpmux: { promptId, turnId, status, duplicate: true, detail: digText(msg, "detail") } },
      }
    }),
  )
