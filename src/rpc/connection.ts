import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Actor, Control } from "../domain/actor.ts"
import type { Connection } from "../services/Caller.ts"
import type { Channel } from "../services/Channel.ts"
import { Consent } from "../services/Consent.ts"
import { LocalApi, SharedApi } from "./Api.ts"
import { makePeer } from "./wire/peer.ts"
import { serve } from "./wire/serve.ts"
import { WithCaller } from "./wire/WithCaller.ts"

/** A peer daemon says in `via` when it relays for a less trusted client. Nothing that a request says can widen. */
export function actorOf({ origin, isAgent, label }: Connection, via?: string): Actor {
  const control = origin === "peer" && via === "web" ? "web" : origin
  return { control, isAgent, label, trustGate: control === "web" || (origin === "peer" && via === "app") }
}

const localApi = LocalApi.middleware(WithCaller)
const sharedApi = SharedApi.middleware(WithCaller)

/** Those that wait for the disk, and can answer with megabytes. */
const bulky = new Set([
  ...["list", "load", "resume"].map((name) => `session/${name}`),
  ...["sessions", "watch", "events", "attach", "transcript", "transfer_read"].map((name) => `_acpmux/${name}`),
])

/** Serves one client until it leaves. */
export const serveConnection = (channel: Channel, { origin, isAgent }: { origin: Control; isAgent: boolean }) =>
  Effect.gen(function* () {
    const peer = makePeer(channel)
    const scope = yield* Effect.scope
    const { notify, request } = peer
    const connection: Connection = { origin, isAgent, label: origin, channel, scope, notify, request }
    const serving = origin === "local" ? serve(localApi, peer, channel, bulky) : serve(sharedApi, peer, channel, bulky)
    const consent = Option.getOrUndefined(yield* Effect.serviceOption(Consent))
    yield* Effect.provideService(serving, WithCaller, ({ headers }) =>
      Effect.succeed({
        ...actorOf(connection, headers.via),
        agentHasKeyboard: consent?.agentHasKeyboard() === true,
        connection,
      }),
    )
  }).pipe(Effect.scoped)
