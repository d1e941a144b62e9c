import * as Effect from "effect/Effect"
import { defaultGrantMs } from "../../domain/consent.ts"
import { Caller } from "../../services/Caller.ts"
import { Consent } from "../../services/Consent.ts"
import { ConsentApi } from "../ConsentApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"

export const layer = ConsentApi.middleware(WithCaller).toLayer(
  Effect.map(Consent, (consent) => ({
    "_acpmux/machine_consent_get": ({ call }) => {
      if (call === undefined) return consent.status
      const { id, ...use } = call
      return Effect.flatMap(Caller, ({ connection }) => consent.beginCall(connection, id, use))
    },
    "_acpmux/machine_consent_set": ({ surface, granted, forMs = defaultGrantMs }) =>
      Effect.gen(function* () {
        const caller = yield* Caller
        yield* granted ? consent.grant(surface, forMs, caller) : consent.revoke(surface, caller)
        return { consent: (yield* consent.status).consent }
      }),
    "_acpmux/machine_consent_refused": (refusal) => Effect.as(consent.refused(refusal), { recorded: true as const }),
    "_acpmux/machine_consent_log": ({ limit = 50 }) => consent.log(limit),
    "_acpmux/machine_join": ({ team }) =>
      Effect.flatMap(Caller, (caller) => Effect.zipRight(consent.join(team, caller), consent.status)),
    "_acpmux/machine_leave": () =>
      Effect.flatMap(Caller, (caller) => Effect.zipRight(consent.leave(caller), consent.status)),
    "_acpmux/machine_host": () =>
      Effect.flatMap(Caller, (caller) => Effect.as(consent.host(caller.connection, caller), {})),
    "_acpmux/machine_call_ended": ({ id, stopped }) =>
      Effect.flatMap(Caller, ({ connection }) => Effect.as(consent.endCall(connection, id, stopped), {})),
  })),
)
