// The sweep can fail: each of these takes one safeguard out, and must turn it red.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { vi } from "vitest"
import { sweep } from "../layers/sweep.ts"
import { prompt, queue } from "./scenarios/chat.ts"
import { consent } from "./scenarios/consent.ts"
import { handoff } from "./scenarios/handoff.ts"
import { moveOut } from "./scenarios/move.ts"

const mutant = vi.hoisted(() => ({ forgetsPrompts: false }))

vi.mock("../../src/layers/turns/history.ts", async (original) => {
  const real = await original()
  return { ...real, pastOutcome: (...args) => (mutant.forgetsPrompts ? Effect.void : real.pastOutcome(...args)) }
})

const firstBreak = (scenario, options) =>
  Effect.map(sweep(scenario, { side: "here", fault: "kill", stopsAt: 1, ...options }), ({ broken }) => broken.join())

it.effect.each([
  ["a log", /events\/\d+\.ndjson$/, queue, "here"],
  ["the folder of a log", /events$/, prompt, "here"],
  ["a session file", /session\.json\..*part$/, prompt, "here"],
  ["the folder of chats", /sessions$/, prompt, "here"],
  ["a handoff", /handoffs\/.*part$/, handoff, "here"],
  ["the folder of handoffs", /handoffs$/, handoff, "here"],
  ["the folder of grants", /machine-consent$/, consent, "here"],
  ["the source's log in a move", /laptop.*events\/\d+\.ndjson$/, moveOut, "laptop"],
  ["an agent's store that has arrived", /vm.*checked\/\d+$/, moveOut, "vm"],
])("goes red without the sync of %s", ([, path, scenario, side]) =>
  Effect.gen(function* () {
    const broken = yield* firstBreak(scenario, { side, skipsSync: (each) => path.test(each) })
    expect(broken).toContain("after a retry and a power cut")
  }),
)

it.effect("goes red without deduplication", () =>
  Effect.gen(function* () {
    mutant.forgetsPrompts = true
    const broken = yield* Effect.ensuring(
      firstBreak(prompt, { stride: 4 }),
      Effect.sync(() => (mutant.forgetsPrompts = false)),
    )
    expect(broken).toMatch(/(times that|turns of) first.*expected 2/)
  }),
)
