// What the rest of the daemon can do with an agent whose session is open.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { AgentFailed, type InvalidParams } from "../../domain/errors.ts"
import { type RpcFailure } from "../../domain/jsonRpc.ts"
import { type Entry, mux } from "../../domain/events.ts"
import type { JsonObject } from "../../domain/json.ts"
import type { AgentView } from "../../domain/sessionFile.ts"
import type { ProfileTable } from "../../harness/profiles.ts"
import type { Agent } from "../../services/Agents.ts"
import type { Chat } from "../../services/Chats.ts"
import { fitPrompt } from "./capabilities.ts"
import { answerFailure } from "./failures.ts"
import type { Link, LinkLost } from "./link.ts"
import { sendPrompt } from "./prompt.ts"
import { changeMode, changeModel, changeOption } from "./settings.ts"

export function agentOf(chat: Chat, link: Link, table: () => ProfileTable): Agent {
  const { sessionId } = link
  const explain = (failure: RpcFailure): AgentFailed => answerFailure(table(), chat.state().file, failure)
  const outgoing = (method: string, params: JsonObject): Entry => ({
    dir: "out",
    kind: method,
    msg: { jsonrpc: "2.0", method, params },
  })

  const apply = (change: (view: AgentView) => Effect.Effect<AgentView, InvalidParams | RpcFailure | LinkLost>) =>
    Effect.suspend(() => change(chat.state().file)).pipe(
      Effect.catchTag("RpcFailure", explain),
      Effect.timeoutFail({
        duration: "30 seconds",
        onTimeout: () => new AgentFailed({ reason: "agent.error", message: "the agent did not answer in 30 seconds" }),
      }),
      Effect.flatMap(({ modes, configOptions, models }) =>
        chat.record(mux("config", { modes, configOptions, models })),
      ),
      Effect.asVoid,
    )

  return {
    prompt: (given) =>
      Effect.suspend(() => {
        const prompt = fitPrompt(chat.state().file, given)
        if (Either.isLeft(prompt)) return Effect.succeed(Effect.fail(prompt.left))
        const answer = sendPrompt(chat, link, prompt.right, explain)
        const sent = outgoing("session/prompt", { sessionId, prompt: prompt.right })
        return Effect.as(Effect.ignore(chat.note([sent])), answer)
      }),
    cancel: Effect.suspend(() => {
      if (link.turn !== undefined) link.turn.isCancelled = true
      link.notify("session/cancel", { sessionId })
      return Effect.ignore(chat.note([outgoing("session/cancel", { sessionId })]))
    }),
    setMode: (modeId) => apply((view) => changeMode(link, view, modeId)),
    setOption: (id, value) =>
      apply((view) =>
        id === "model" && typeof value === "string"
          ? changeModel(link, view, value)
          : changeOption(link, view, id, value),
      ),
  }
}
