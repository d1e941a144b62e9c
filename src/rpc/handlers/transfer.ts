import * as Effect from "effect/Effect"
import { Caller } from "../../services/Caller.ts"
import { Feed } from "../../services/Feed.ts"
import { TransferSource, TransferTarget } from "../../services/Transfers.ts"
import { TransferApi } from "../TransferApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"

export const layer = TransferApi.middleware(WithCaller).toLayer(
  Effect.gen(function* () {
    const source = yield* TransferSource
    const target = yield* TransferTarget
    const feed = yield* Feed
    return {
      "_acpmux/transfer_plan": (request) => Effect.flatMap(Caller, (caller) => source.plan(request, caller)),
      "_acpmux/transfer_begin": (request) => Effect.flatMap(Caller, (caller) => source.begin(request, caller)),
      "_acpmux/transfer_read": source.read,
      "_acpmux/transfer_renew": (request) => Effect.as(source.renew(request), { transferId: request.transferId }),
      "_acpmux/transfer_commit": (request) =>
        Effect.map(source.commit(request), ({ id }) => ({
          sessionId: id,
          transferId: request.transferId,
          committed: true as const,
        })),
      "_acpmux/transfer_abort": (request) =>
        Effect.map(source.abort(request), ({ id }) => ({
          sessionId: id,
          transferId: request.transferId,
          aborted: true as const,
        })),
      "_acpmux/transfer_status": source.status,

      "_acpmux/transfer_check": (request) => Effect.flatMap(Caller, (caller) => target.check(request, caller)),
      "_acpmux/transfer_receive": (request) => Effect.flatMap(Caller, (caller) => target.receive(request, caller)),
      "_acpmux/transfer_write": (request) =>
        Effect.flatMap(Caller, (caller) => Effect.map(target.write(request, caller), (next) => ({ next }))),
      "_acpmux/transfer_precheck": (request) =>
        Effect.flatMap(Caller, (caller) => Effect.as(target.precheck(request, caller), {})),
      "_acpmux/transfer_finish": (request) => Effect.flatMap(Caller, (caller) => target.finish(request, caller)),
      "_acpmux/transfer_forget": ({ sessionId, transferId }) =>
        Effect.map(target.forget(sessionId, transferId), (landed) => ({ transferId, landed })),
      "_acpmux/claim": ({ sessionId }) =>
        Effect.flatMap(Caller, (caller) => Effect.map(target.claim(sessionId, caller), feed.summary)),
    }
  }),
)
