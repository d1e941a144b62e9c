import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Capsules } from "../../services/Capsules.ts"

export const layer = Layer.succeed(Capsules, {
  build: () => Effect.dieMessage("not built yet"),
  fingerprint: () => Effect.dieMessage("not built yet"),
})
