import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Git } from "../../services/Git.ts"

export const layer = Layer.succeed(Git, {
  status: () => Effect.succeed(undefined),
  checkpoint: () => Effect.dieMessage("not built yet"),
})
