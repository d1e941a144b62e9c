import { Effect } from "effect"
import { expect } from "vitest"

/** `world.may` and `world.must` are what the person's requests and their answers allow and promise. */
const set = (surface, granted) => (world) =>
  Effect.gen(function* () {
    if (granted) world.may.add(surface)
    // A write that fails withdraws every grant, which is the safe side.
    const promised = world.must
    world.must = []
    yield* world.here.client.call("_acpmux/machine_consent_set", { surface, granted })
    world.must = granted ? [...promised, surface] : promised.filter((each) => each !== surface)
    if (!granted) world.may.delete(surface)
  })

export const consent = {
  hosts: { here: {} },
  setUp: (world) => Effect.sync(() => Object.assign(world, { may: new Set(), must: [] })),
  steps: {
    join: ({ here }) => here.client.call("_acpmux/machine_join", { team: "blue" }),
    "grant screen": set("screen", true),
    "grant control": set("control", true),
    "revoke control": set("control", false),
    "revoke screen": set("screen", false),
  },
  check: (world, isDone) =>
    Effect.gen(function* () {
      const { client } = world.here
      const status = yield* client.call("_acpmux/machine_consent_get", {})
      const granted = ["screen", "control"].filter((surface) => status.consent[surface] === "granted")
      if (isDone("join")) expect(status).toMatchObject({ consentRequired: true, team: "blue" })
      expect([...world.may], "grants in force").toEqual(expect.arrayContaining(granted))
      // So does a failed look at the file of grants.
      if (world.struck?.match(/^lstat .*consent.json$/)) world.must = []
      expect(granted, "acknowledged grants").toEqual(expect.arrayContaining(world.must))
      const { entries } = yield* client.call("_acpmux/machine_consent_log", {})
      const logged = entries.filter(({ event }) => event === "grant").map(({ surface }) => surface)
      expect(logged, "grants in the log").toEqual(expect.arrayContaining(granted))
    }),
}
