// Makes a remote-origin chat a local one.
import * as Effect from "effect/Effect"
import { promptText } from "../../domain/content.ts"
import { type Actor, requireLocalPerson } from "../../domain/actor.ts"
import { type ChatState, requireUnfrozen } from "../../domain/chatState.ts"
import { type Entry, mux } from "../../domain/events.ts"
import { holdQueue } from "../../domain/recovery.ts"
import { refusal } from "../../domain/transfer.ts"
import { Agents } from "../../services/Agents.ts"
import { Chats } from "../../services/Chats.ts"
import { Turns } from "../../services/Turns.ts"

/** Queued prompts become local too, and wait for their release: under `web` an unconfined agent would refuse them. */
const claimRecords = (state: ChatState): Array<Entry> => [
  ...holdQueue(state, {}),
  mux("claimed", { remoteOrigin: null }),
  ...state.queue
    .filter(({ control }) => control !== "local")
    .map(({ promptId, turnId, prompt }) =>
      mux("queue_updated", { promptId, turnId, text: promptText(prompt), prompt, control: "local", trustGate: false }),
    ),
]

export const makeClaim = Effect.gen(function* () {
  const chats = yield* Chats
  const turns = yield* Turns
  const agents = yield* Agents

  return Effect.fn("TransferTarget.claim")(function* (sessionKey: string, actor: Actor) {
    yield* requireLocalPerson(actor, "make a received chat local")
    const chat = yield* chats.find(sessionKey)
    const records = yield* chat.transact(
      Effect.fnUntraced(function* (state) {
        yield* requireUnfrozen(state)
        const { name, remoteOrigin } = state.file
        if (remoteOrigin !== true) return []
        if (!turns.isBusy(chat)) return claimRecords(state)
        const message = `${name} is in the middle of a turn. Wait, or stop it: acpmux cancel ${name}`
        return yield* refusal("transfer.busy", message)
      }),
    )
    // Its agent was started confined. A turn that has begun since is not cut off for that.
    if (records.length > 0 && !turns.isBusy(chat)) yield* agents.stop(chat)
    return chat
  })
})
