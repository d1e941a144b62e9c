// Sending the capsule once. `starting` is on disk before anything is sent, and the target's log has the last word.
import * as Effect from "effect/Effect"
import { textBlock } from "../../domain/content.ts"
import type { Actor } from "../../domain/actor.ts"
import { SessionNotFound } from "../../domain/errors.ts"
import type { Receipt } from "../../domain/handoff.ts"
import { firstMessage, type HandoffRecord } from "../../domain/handoffRecord.ts"
import { guardedFamily } from "../../harness/profiles.ts"
import { inertText } from "../../harness/registry.ts"
import { Chats } from "../../services/Chats.ts"
import { Profile } from "../../services/Profile.ts"
import { Turns } from "../../services/Turns.ts"
import type { HandoffRecords } from "./records.ts"
import { timestamp } from "./sides.ts"

export const receiptOf = (record: HandoffRecord, promptId: string, outcome: Receipt["outcome"]): Receipt => ({
  handoffId: record.handoffId,
  targetSessionId: record.target.sessionId,
  promptId,
  turnId: record.turnId,
  outcome,
})

export const deliver = Effect.fnUntraced(function* (
  records: HandoffRecords,
  draft: HandoffRecord,
  promptId: string,
  actor: Actor,
) {
  const turns = yield* Turns
  const web = draft.web || actor.control === "web"
  const moveTo = Effect.fnUntraced(function* (state: HandoffRecord["state"], turnId: string | null = null) {
    const record = { ...draft, state, promptId, turnId, web, updatedAt: yield* timestamp }
    yield* records.save(record)
    return record
  })

  const target = yield* (yield* Chats).get(draft.target.sessionId)
  const turnId = target && (yield* turns.turnIdOf(target, promptId))
  if (turnId !== undefined) return receiptOf(yield* moveTo("started", turnId), promptId, "already_started")

  yield* moveTo("starting")
  const family = target && guardedFamily((yield* Profile).lastGood(), target.state().file)
  const prompt = firstMessage(draft).map((text) => textBlock(inertText(family, text)))
  const sender: Actor = { ...actor, label: "handoff", ...(web && { control: "web", trustGate: true }) }
  const gone = `no session matches the target ${draft.target.name}: it was deleted. Discard this handoff and prepare another.`
  const sending =
    target === undefined
      ? Effect.fail(new SessionNotFound({ message: gone }))
      : turns.submit(target, { prompt, promptId, resend: true }, sender)
  const ticket = yield* Effect.tapError(sending, () => Effect.ignoreLogged(moveTo("draft")))
  return receiptOf(yield* moveTo("started", ticket.turnId), promptId, ticket.duplicate ? "already_started" : "started")
})
