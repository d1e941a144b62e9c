import * as Effect from "effect/Effect"
import { version } from "../../domain/version.ts"
import { defaultHarness, describeProfiles } from "../../harness/profiles.ts"
import { Agents } from "../../services/Agents.ts"
import { Caller } from "../../services/Caller.ts"
import { Chats } from "../../services/Chats.ts"
import { Handoffs } from "../../services/Handoffs.ts"
import { Lifecycle } from "../../services/Lifecycle.ts"
import { Profile } from "../../services/Profile.ts"
import { Trust } from "../../services/Trust.ts"
import { DaemonApi } from "../DaemonApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"

export const layer = DaemonApi.middleware(WithCaller).toLayer(
  Effect.gen(function* () {
    const chats = yield* Chats
    const agents = yield* Agents
    const handoffs = yield* Handoffs
    const trust = yield* Trust
    const profile = yield* Profile
    const lifecycle = yield* Lifecycle

    return {
      "_acpmux/status": () =>
        Effect.sync(() => ({
          version,
          pid: lifecycle.pid,
          sessions: chats.count(),
          liveAgents: agents.liveCount(),
          harnesses: profile.lastGood().profiles.map(({ name }) => name),
          peers: [],
          webUrl: lifecycle.listen === null ? null : `ws://${lifecycle.listen}`,
          listen: lifecycle.listen,
          ready: true,
          loginEnv: "not_requested" as const,
        })),
      "_acpmux/harnesses": () =>
        Effect.map(profile.current, (table) => ({
          ...describeProfiles(table),
          defaultHarness: defaultHarness(table) ?? null,
          defaults: table.config.defaults ?? {},
        })),
      "_acpmux/damage": () =>
        Effect.map(Effect.all([chats.damage, handoffs.damage, trust.damage]), (found) => ({ damaged: found.flat() })),
      "_acpmux/shutdown": () => Effect.as(Effect.flatMap(Caller, lifecycle.stop), {}),
    }
  }),
)
