import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Sandbox } from "../../services/Sandbox.ts"

export const layer = Layer.succeed(Sandbox, { confine: () => Effect.dieMessage("not built yet") })
