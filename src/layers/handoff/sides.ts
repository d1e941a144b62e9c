import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Handoff } from "../../domain/handoff.ts"
import { type HandoffRecord, presentHandoff, type Side } from "../../domain/handoffRecord.ts"
import type { ProfileTable } from "../../harness/profiles.ts"
import { enforcementOf } from "../../harness/summarize.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { Profile } from "../../services/Profile.ts"

export const timestamp: Effect.Effect<string> = Effect.map(Clock.currentTimeMillis, (now) =>
  new Date(now).toISOString(),
)

export function sideOf(table: ProfileTable, chat: Chat): Side {
  const { file } = chat.state()
  const { id: sessionId, name, harness, cwd } = file
  return { sessionId, name, harness, cwd, enforcement: enforcementOf(table, file) }
}

/** Each side's name and enforcement are those of the live chat, or the saved ones once it is gone. */
export const present: (record: HandoffRecord) => Effect.Effect<Handoff, never, Chats | Profile> = Effect.fnUntraced(
  function* (record) {
    const chats = yield* Chats
    const table = (yield* Profile).lastGood()
    const live = yield* Effect.forEach([record.source, record.target], ({ sessionId }) =>
      Effect.orElseSucceed(chats.get(sessionId), () => undefined),
    )
    return presentHandoff(record, (saved) => {
      const chat = live.find((each) => each?.id === saved.sessionId)
      return chat === undefined ? saved : { ...sideOf(table, chat), harness: saved.harness, cwd: saved.cwd }
    })
  },
)
