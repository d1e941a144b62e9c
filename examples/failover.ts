// A service that prompts a chat, and hands the chat to a second agent when the first is out of quota.
import { Acpmux, chunkText } from "acpmux"
import { Effect, Stream } from "effect"

export class Failover extends Effect.Service<Failover>()("example/Failover", {
  effect: Effect.gen(function* () {
    const { call, follow } = yield* Acpmux

    const replyOf = (sessionId: string, afterSeq: number) =>
      follow(sessionId, { afterSeq, kinds: ["agent_message_chunk", "turn_result"] }).pipe(
        Stream.takeWhile(({ kind }) => kind !== "turn_result"),
        Stream.map(({ msg }) => chunkText(msg)),
        Stream.mkString,
      )

    const handOff = Effect.fn(function* (sessionId: string, harness: string, ref: string) {
      const handoffKey = `failover:${sessionId}`
      const { handoffId, revision } = yield* call("_acpmux/handoff_prepare", {
        sessionId,
        harness,
        handoffKey,
        renew: true,
      })
      const checkpoint = { ref, attest: true }
      const { targetSessionId } = yield* call("_acpmux/handoff_start", { handoffId, revision, checkpoint })
      return { sessionId: targetSessionId, reply: yield* replyOf(targetSessionId, 0) }
    })

    /** `checkpoint` is a git ref that holds the user's work. */
    const ask = (sessionId: string, text: string, backup: { readonly harness: string; readonly checkpoint: string }) =>
      call("session/prompt", { sessionId, text }).pipe(
        Effect.flatMap(({ _meta }) => replyOf(sessionId, _meta.acpmux.turnSeq ?? 0)),
        Effect.map((reply) => ({ sessionId, reply })),
        Effect.catchTag("AgentFailed", (error) =>
          Effect.gen(function* () {
            if (error.reason !== "agent.usage_limit") return yield* error
            return yield* handOff(sessionId, backup.harness, backup.checkpoint)
          }),
        ),
      )

    return { ask }
  }),
}) {}
