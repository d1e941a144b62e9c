import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { InvalidParams } from "../../domain/errors.ts"
import { Caller } from "../../services/Caller.ts"
import { Handoffs } from "../../services/Handoffs.ts"
import { CheckpointApi } from "../CheckpointApi.ts"
import { HandoffApi } from "../HandoffApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"

const handoff = HandoffApi.middleware(WithCaller).toLayer(
  Effect.map(Handoffs, (handoffs) => ({
    "_acpmux/handoff_prepare": (request) => Effect.flatMap(Caller, (caller) => handoffs.prepare(request, caller)),
    "_acpmux/handoff_get": ({ handoffId, sessionId }) => {
      if (handoffId !== undefined) return handoffs.get(handoffId)
      if (sessionId !== undefined) return handoffs.ofSession(sessionId)
      return Effect.fail(new InvalidParams({ message: "give a handoffId or a sessionId" }))
    },
    "_acpmux/handoff_draft": (request) => Effect.flatMap(Caller, (caller) => handoffs.draft(request, caller)),
    "_acpmux/handoff_start": (request) => Effect.flatMap(Caller, (caller) => handoffs.start(request, caller)),
    "_acpmux/handoff_discard": ({ handoffId }) =>
      Effect.as(handoffs.discard(handoffId), { handoffId, discarded: true as const }),
  })),
)

const checkpoint = CheckpointApi.toLayer(
  Effect.map(Handoffs, (handoffs) => ({ "_acpmux/checkpoint": ({ handoffId }) => handoffs.checkpoint(handoffId) })),
)

export const layer = Layer.merge(handoff, checkpoint)
