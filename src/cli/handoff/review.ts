import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Handoff } from "../../domain/handoff.ts"
import { choose } from "../support/input.ts"
import { print, tell } from "../support/output.ts"
import { openEditor } from "./editor.ts"
import type { HandoffSteps, StartOptions } from "./steps.ts"
import { describeHandoff } from "./summary.ts"

/** At a terminal: start, edit or discard. Choosing to start attests the checkpoint. */
export const review = Effect.fnUntraced(function* (steps: HandoffSteps, prepared: Handoff, options: StartOptions) {
  let handoff = prepared
  /** An edit that was refused, as for its size. The next edit goes on from it. */
  let unsaved: string | undefined
  while (true) {
    const choice = yield* choose(
      "Hand it over?",
      unsaved === undefined ? ["start", "edit", "discard"] : ["edit", "discard"],
    )
    if (choice === undefined) return yield* tell("The draft is kept. Run the same command to come back to it.")
    if (choice === "start") return yield* steps.start(handoff, options)
    if (choice === "discard") return yield* steps.discard(handoff.handoffId)
    const saved = yield* openEditor(unsaved ?? handoff.capsule.text).pipe(
      Effect.flatMap((text) => steps.draft(handoff, { text: (unsaved = text) })),
      Effect.either,
    )
    if (Either.isLeft(saved)) yield* tell(saved.left.message, "red")
    else {
      ;[handoff, unsaved] = [saved.right, undefined]
      yield* print(describeHandoff(handoff))
    }
  }
})
