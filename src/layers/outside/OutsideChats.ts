import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { OutsideChats } from "../../services/OutsideChats.ts"

export const layer = Layer.succeed(OutsideChats, {
  list: () => Effect.dieMessage("not built yet"),
  adopt: () => Effect.dieMessage("not built yet"),
  newestIn: () => Effect.dieMessage("not built yet"),
  requireNoOtherWriter: () => Effect.void,
})
