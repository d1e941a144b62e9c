import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Handlers from "../../rpc/handlers/transfer.ts"
import { sweep } from "./sweep.ts"
import * as TransferGuard from "./TransferGuard.ts"
import * as TransferSource from "./TransferSource.ts"
import * as TransferTarget from "./TransferTarget.ts"

const sweeping = Effect.ignoreLogged(sweep).pipe(
  Effect.repeat(Schedule.spaced("1 hour")),
  Effect.interruptible,
  Effect.forkScoped,
  Layer.scopedDiscard,
)

export const layer = Handlers.layer.pipe(
  Layer.provide([TransferSource.layer, TransferTarget.layer, sweeping]),
  Layer.provide(TransferGuard.layer),
)
