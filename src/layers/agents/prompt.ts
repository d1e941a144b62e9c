// One prompt to an agent, and what its answer really means.
import * as Effect from "effect/Effect"
import type { Prompt } from "../../domain/acp.ts"
import { AgentFailed } from "../../domain/errors.ts"
import { Code, RpcFailure } from "../../domain/jsonRpc.ts"
import { mux } from "../../domain/events.ts"
import { isObject, type JsonObject } from "../../domain/json.ts"
import { harnessOf } from "../../harness/registry.ts"
import type { Chat } from "../../services/Chats.ts"
import type { Link, LinkLost, TurnNotes } from "./link.ts"

/** Sends at once, and gives the wait for the turn's end. */
export function sendPrompt(
  chat: Chat,
  link: Link,
  prompt: Prompt,
  explain: (failure: RpcFailure) => AgentFailed,
): Effect.Effect<JsonObject, LinkLost> {
  const { family, agentSessionId } = chat.state().file
  const turn: TurnNotes = { isCancelled: false, failure: undefined }
  const { isJustReopened } = link
  link.turn = turn
  link.isJustReopened = false

  /** An answer may say only that the turn failed, where the agent's last message says why. */
  function withCause(failure: RpcFailure): RpcFailure {
    const { code, data } = failure
    const message = turn.failure?.trim()
    return message && code === Code.internal
      ? new RpcFailure({ code, message, data: isObject(data) ? { ...data, message } : undefined })
      : failure
  }

  const failed = Effect.fnUntraced(function* (failure: RpcFailure) {
    const error = explain(withCause(failure))
    const isGone = failure.code === Code.notFound || harnessOf(family)?.sessionGone?.test(error.message) === true
    const hasCrashed = harnessOf(family)?.crashed?.test(error.message) === true
    // A login is read only at the start.
    link.isSpent ||= isGone || hasCrashed || error.reason === "agent.auth_required"
    // ACP wants a cancelled turn to end as cancelled, whatever the cancel made fail.
    if (turn.isCancelled || failure.code === Code.cancelled) return { stopReason: "cancelled" }
    if (!isGone || !isJustReopened) return yield* error
    // It claimed to have loaded the session, and would again.
    yield* chat.amend(() => Effect.succeed({ agentIsBlank: true }))
    yield* chat.note([mux("resume_failed", { error: error.message, agentSessionId })])
    const message = `${error.message}\nTo send the prompt to a fresh agent: acpmux send ${chat.state().file.name} --again`
    return yield* new AgentFailed({ reason: "agent.error", message })
  })

  return link.begin("session/prompt", { sessionId: link.sessionId, prompt }).pipe(
    Effect.flatMap((result) =>
      turn.failure === undefined
        ? Effect.succeed(isObject(result) ? result : {})
        : new RpcFailure({ code: Code.internal, message: "the turn failed" }),
    ),
    Effect.catchTag("RpcFailure", failed),
    Effect.ensuring(Effect.sync(() => (link.turn = undefined))),
  )
}
