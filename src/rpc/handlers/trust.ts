import * as Effect from "effect/Effect"
import { Caller } from "../../services/Caller.ts"
import { Trust } from "../../services/Trust.ts"
import { TrustApi } from "../TrustApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"

export const layer = TrustApi.middleware(WithCaller).toLayer(
  Effect.map(Trust, (trust) => ({
    "acp.trust.get": ({ cwd }) => trust.status(cwd),
    "acp.trust.set": ({ cwd, level }) => Effect.flatMap(Caller, (caller) => trust.set(cwd, level, caller)),
  })),
)
