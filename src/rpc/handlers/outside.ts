import * as Effect from "effect/Effect"
import { Caller } from "../../services/Caller.ts"
import { Capsules } from "../../services/Capsules.ts"
import { Feed } from "../../services/Feed.ts"
import { OutsideChats } from "../../services/OutsideChats.ts"
import { OutsideApi } from "../OutsideApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"

export const layer = OutsideApi.middleware(WithCaller).toLayer(
  Effect.gen(function* () {
    const outside = yield* OutsideChats
    const capsules = yield* Capsules
    const feed = yield* Feed
    const adopt = (key: string) => Effect.flatMap(Caller, (caller) => outside.adopt(key, caller))

    return {
      "_acpmux/outside_sessions": ({ cwd }) => Effect.map(outside.list(cwd), (sessions) => ({ sessions })),
      "_acpmux/adopt": ({ sessionId }) => Effect.map(adopt(sessionId), feed.summary),
      "_acpmux/adopt_newest": ({ cwd, exceptHarness }) =>
        Effect.gen(function* () {
          const { chat, talkedAt } = yield* outside.newestIn(cwd, exceptHarness, yield* Caller)
          return { session: feed.summary(chat), talkedAt }
        }),
      "_acpmux/transcript": ({ sessionId, ...window }) =>
        Effect.flatMap(adopt(sessionId), (chat) => capsules.transcript(chat, window)),
    }
  }),
)
