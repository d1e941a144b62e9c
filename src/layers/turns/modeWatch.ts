// When a chat's mode leaves the asking table, web clients lose it until a local client sets an asking one.
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { updateOf } from "../../domain/content.ts"
import { digText } from "../../domain/json.ts"
import type { ChatState } from "../../domain/chatState.ts"
import { type Entry, mux } from "../../domain/events.ts"
import { modeOf } from "../../domain/sessionFile.ts"
import { askingModes, asksOnTheWeb } from "../../harness/asking.ts"
import { Chats } from "../../services/Chats.ts"
import { Profile } from "../../services/Profile.ts"
import { Turns } from "../../services/Turns.ts"

const modeChanges = new Set(["current_mode_update", "config_option_update", "config"])

const watch = Effect.gen(function* () {
  const profile = yield* Profile
  const turns = yield* Turns
  const fork = yield* FiberSet.makeRuntime()

  const consequences = ({ file, turn }: ChatState, mode: string | undefined): Array<Entry> => [
    ...(file.remoteControlEnded ? [] : [mux("remote_control_ended", { mode })]),
    ...(turn?.control === "web"
      ? [mux("remote_floor_cancel", { reason: "remote.mode_left_asking_table", turnId: turn.turnId })]
      : []),
  ]

  yield* (yield* Chats).listen((chat, records) => {
    if (!records.some(({ kind }) => modeChanges.has(kind))) return
    const table = profile.lastGood()
    const { file, turn } = chat.state()
    const modes = askingModes(table, file)
    // One read may hold a mode that was left again.
    const announced = records
      .filter(({ kind }) => kind === "current_mode_update")
      .map(({ msg }) => digText(updateOf(msg), "currentModeId"))
    const left = [...announced, modeOf(file)].find((mode) => !asksOnTheWeb(table, file, mode))
    if (modes === "refused" || left === undefined || (modes.length === 0 && turn?.control !== "web")) return
    const recording = Effect.ignoreLogged(chat.transact((state) => Effect.succeed(consequences(state, left))))
    fork(turn?.control === "web" ? Effect.zip(recording, turns.cancel(chat), { concurrent: true }) : recording)
  })
})

export const layer: Layer.Layer<never, never, Chats | Profile | Turns> = Layer.scopedDiscard(watch)
