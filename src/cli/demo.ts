import { Argument } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import * as Machine from "../layers/machine.ts"
import { story as consent } from "./demo/consent.ts"
import { story as handoff } from "./demo/handoff.ts"
import { makeStage, type Story } from "./demo/stage.ts"
import { story as transfer } from "./demo/transfer.ts"
import { example } from "./support/example.ts"
import { paint, print, printRaw } from "./support/output.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const stories: Readonly<Record<string, Story>> = {
  continue: handoff,
  transfer,
  consent,
}

const demo = Effect.fnUntraced(function* (only: string | undefined) {
  yield* print("Real daemons in scratch homes. The agents are scripted: no model is called.")
  for (const [name, { title, play }] of Object.entries(stories)) {
    if (only !== undefined && only !== name) continue
    yield* printRaw(`\n${paint("green", `== ${title} ==`)}\n`)
    yield* Effect.scoped(Effect.flatMap(makeStage, play))
  }
  yield* print("\nThe scratch homes are removed. Next: acpmux doctor")
}, Effect.provide(Machine.layer))

export const define: Define = (command) =>
  command
    .addArgument(new Argument("[story]", "only this one").choices(Object.keys(stories)))
    .addHelpText("after", example("acpmux demo"))
    .action((story) => runVerb(demo(story)))
