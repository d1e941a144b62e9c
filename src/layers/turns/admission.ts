// Whether a prompt may run in a chat. Asked when it arrives, and again when its turn comes.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type Actor, requirePerson } from "../../domain/actor.ts"
import { requireUnfrozen } from "../../domain/chatState.ts"
import type { AccessError, ChatFrozen, ConfigInvalid } from "../../domain/errors.ts"
import { asks } from "../../domain/policy.ts"
import { checkWebFloor, permitOf, widestReach } from "../../harness/asking.ts"
import { Reach } from "../../harness/Harness.ts"
import { Agents } from "../../services/Agents.ts"
import type { Chat } from "../../services/Chats.ts"
import { Profile } from "../../services/Profile.ts"
import { Trust } from "../../services/Trust.ts"

export type Admit = (
  chat: Chat,
  sender: Pick<Actor, "control" | "trustGate"> & Partial<Actor>,
) => Effect.Effect<void, AccessError | ChatFrozen | ConfigInvalid>

export const makeAdmit: Effect.Effect<Admit, never, Agents | Profile | Trust> = Effect.gen(function* () {
  const agents = yield* Agents
  const profile = yield* Profile
  const trust = yield* Trust

  return Effect.fnUntraced(function* (chat, sender) {
    const { control, trustGate } = sender
    const mayWiden = requirePerson({ isAgent: false, label: "", ...sender }, "prompt a chat that acts without asking")
    yield* requireUnfrozen(chat.state())
    if (control === "web" || Either.isLeft(mayWiden)) {
      const table = yield* profile.configured
      const { file } = chat.state()
      if (control === "web") yield* checkWebFloor(table, file, agents.holdsGrant(chat))
      // Or an agent could have a wider chat do what it may not do itself.
      if (!asks(permitOf(table, file)) || widestReach(table, file) > Reach.asks || agents.holdsGrant(chat)) {
        yield* mayWiden
      }
    }
    if (trustGate) yield* trust.require(chat.state().file.cwd, chat.state().file.family)
  })
})
