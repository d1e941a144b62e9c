import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { faults, sweep } from "../layers/sweep.ts"
import { permission, prompt, queue } from "./scenarios/chat.ts"
import { consent } from "./scenarios/consent.ts"
import { handoff } from "./scenarios/handoff.ts"
import { moveAbandoned, moveBack, moveOut } from "./scenarios/move.ts"

const isFull = process.env.ACPMUX_SWEEP === "full"

/** The quick run spreads the faults over different points. Reads count for EIO too, so it has more. */
const sample = (fault, index) => (isFull ? {} : { start: index * 4, stride: fault === "EIO" ? 56 : 28 })

describe.each([
  ["a new chat and its prompts", prompt, "here"],
  ["queue edits", queue, "here"],
  ["permission requests", permission, "here"],
  ["prepare, draft and start", handoff, "here"],
  ["grant and revoke", consent, "here"],
  ["the source of a move", moveOut, "laptop"],
  ["the target of a move", moveOut, "vm"],
  ["the source of a move that the watchdog settles", moveAbandoned, "laptop"],
  ["the source of a move back", moveBack, "vm"],
  ["the target of a move back", moveBack, "laptop"],
])("%s", (name, scenario, side) => {
  for (const [start, fault] of Object.keys(faults).entries()) {
    it.effect(
      `keeps the promises under ${fault}`,
      () =>
        Effect.gen(function* () {
          const { points, broken } = yield* sweep(scenario, { side, fault, ...sample(fault, start) })
          if (isFull) console.log(`${name}, ${fault}: ${points} points\n${broken.join("\n")}`)
          expect(broken).toEqual([])
        }),
      isFull ? 3_600_000 : undefined,
    )
  }
})
