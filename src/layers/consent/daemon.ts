import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { requirePerson } from "../../domain/actor.ts"
import * as Handlers from "../../rpc/handlers/consent.ts"
import { Consent } from "../../services/Consent.ts"
import { Permissions } from "../../services/Permissions.ts"
import * as ConsentLayer from "./Consent.ts"

/** An editor's answer to a permission request is no request of its own, so allows are checked where they land. */
const noSelfApproval = Effect.gen(function* () {
  const consent = yield* Consent
  yield* (yield* Permissions).guardAllows((actor) =>
    Effect.suspend(() =>
      consent.agentHasKeyboard() ? requirePerson({ ...actor, agentHasKeyboard: true }, "allow a request") : Effect.void,
    ),
  )
})

export const layer = Layer.provideMerge(
  Layer.merge(Handlers.layer, Layer.scopedDiscard(noSelfApproval)),
  ConsentLayer.layer,
)
