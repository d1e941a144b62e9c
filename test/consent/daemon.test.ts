// The daemon's consent methods, over the real wire on a machine in memory.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { setUp, until } from "../layers/daemon.ts"
import { consentOf, granted, joined, none } from "./support/store.ts"

const hour = 3_600_000
const reasonOf = ({ data }) => data?.reason

describe("the status", () => {
  it.scoped("needs no consent until a join, which grants nothing", () =>
    Effect.gen(function* () {
      const { client } = yield* setUp()
      const { _meta } = yield* client.call("initialize", { protocolVersion: 1 })
      expect(_meta.acpmux.capabilities).toContain("machine-consent-v1")
      expect(yield* consentOf(client).get).toMatchObject({ consentRequired: false, consent: none, lastRefusal: null })
      const status = yield* client.call("_acpmux/machine_join", { team: "acme" })
      expect([status.consentRequired, status.consent, status.team]).toStrictEqual([true, none, "acme"])
    }),
  )

  it.scoped.each([true, false])("requires consent after any set (granted: %s)", (isGranted) =>
    Effect.gen(function* () {
      const { client, restart } = yield* setUp()
      yield* client.call("_acpmux/machine_consent_set", { surface: "screen", granted: isGranted })
      expect(yield* consentOf((yield* restart).client).get).toMatchObject({ consentRequired: true, team: null })
    }),
  )

  it.scoped("keeps the surfaces apart, and the time of the latest grant as a string, past a revoke", () =>
    Effect.gen(function* () {
      const { consent } = yield* joined()
      yield* TestClock.setTime(5000)
      expect(yield* consent.grant("control")).toStrictEqual({
        consent: { screen: "none", control: "granted", grantedAt: "5000" },
      })
      expect(yield* consent.revoke("control")).toStrictEqual({ consent: { ...none, grantedAt: "5000" } })
    }),
  )

  it.scoped("has the last refusal, which requires nothing and outlives a restart and many calls", () =>
    Effect.gen(function* () {
      const { client, daemon, restart } = yield* setUp()
      yield* TestClock.setTime(7)
      const agent = yield* daemon.connect({ isAgent: true })
      expect(yield* agent.call("_acpmux/machine_consent_refused", { surface: "control" })).toEqual({ recorded: true })
      yield* client.call("_acpmux/machine_host", {})
      for (let id = 0; id < 300; id++) yield* consentOf(client).use(id, "screen")
      expect(yield* consentOf((yield* restart).client).get).toMatchObject({
        consentRequired: false,
        lastRefusal: { event: "consent_refused", code: "consent_required", surface: "control", at: 7 },
      })
    }),
  )

  it.scoped.each([
    ["_acpmux/machine_consent_set", { surface: "camera", granted: true }, "surface"],
    ["_acpmux/machine_consent_set", { surface: "screen", granted: "true" }, "granted"],
    ["_acpmux/machine_consent_set", { surface: "screen", granted: true, forMs: 0 }, "forMs"],
    ["_acpmux/machine_consent_set", { surface: "screen", granted: true, forMs: 366 * 24 * hour + 1 }, "forMs"],
    ["_acpmux/machine_consent_refused", { surface: "Screen" }, "surface"],
    ["_acpmux/machine_join", { team: " " }, "team"],
    ["_acpmux/machine_join", { team: "x".repeat(101) }, "team"],
  ])("%s refuses %j", ([method, params, field]) =>
    Effect.gen(function* () {
      const { client } = yield* setUp()
      expect(yield* client.refusal(method, params)).toMatchObject({
        code: -32602,
        message: expect.stringContaining(field),
      })
      expect((yield* consentOf(client).get).consentRequired).toBe(false)
    }),
  )

  it.scoped.each(["web", "peer"])("does not exist for a %s client", (origin) =>
    Effect.gen(function* () {
      const client = yield* (yield* setUp()).daemon.connect({ origin })
      for (const method of ["consent_get", "consent_set", "consent_refused", "consent_log", "join", "leave", "host"]) {
        const params = { surface: "screen", granted: true, team: "acme" }
        expect((yield* client.refusal(`_acpmux/machine_${method}`, params)).code).toBe(-32601)
      }
    }),
  )
})

describe("time", () => {
  it.scoped("a grant lasts 12 hours unless told otherwise", () =>
    Effect.gen(function* () {
      const { consent } = yield* granted()
      expect((yield* consent.get).expiresAt).toEqual({ screen: 12 * hour, control: 12 * hour })
    }),
  )

  it.scoped("a grant ends on the millisecond, and the host is told", () =>
    Effect.gen(function* () {
      const end = 90_000
      const { client, consent } = yield* joined()
      yield* client.call("_acpmux/machine_host", {})
      yield* consent.grant("screen", end)
      yield* TestClock.adjust(end - 1)
      expect(yield* consent.get).toMatchObject({ consent: { screen: "granted" }, expiresAt: { screen: end } })
      yield* TestClock.adjust(1)
      expect((yield* consent.get).consent).toMatchObject(none)
      yield* until(() => Effect.map(consent.events, (events) => events.includes("expiry screen")))
      expect(client.notified("_acpmux/machine_consent_changed")).toContainEqual({ withdrawn: ["screen"] })
    }),
  )

  it.scoped("passes while no daemon runs, but never ends a grant until revoked", () =>
    Effect.gen(function* () {
      const { consent, daemon, restart } = yield* joined()
      yield* consent.grant("screen", "until_revoked")
      yield* consent.grant("control")
      yield* daemon.stop
      yield* TestClock.adjust(1000 * 24 * hour)
      const status = yield* consentOf((yield* restart).client).get
      expect(status.consent).toMatchObject({ screen: "granted", control: "none" })
    }),
  )
})

describe("who may", () => {
  it.scoped("an agent joins and revokes, but cannot grant, leave, change teams or host", () =>
    Effect.gen(function* () {
      const { daemon, client } = yield* setUp()
      const agent = yield* daemon.connect({ isAgent: true })
      yield* agent.call("_acpmux/machine_join", { team: "acme" })
      for (const [method, params] of [
        ["_acpmux/machine_consent_set", { surface: "screen", granted: true }],
        ["_acpmux/machine_leave", {}],
        ["_acpmux/machine_join", { team: "other" }],
        ["_acpmux/machine_host", {}],
      ]) {
        const refusal = yield* agent.refusal(method, params)
        expect([refusal.code, reasonOf(refusal)]).toEqual([-32000, "permission.person_required"])
      }
      yield* consentOf(client).grant("screen")
      expect((yield* consentOf(agent).revoke("screen")).consent).toMatchObject(none)
      expect((yield* consentOf(client).log).entries.at(-1)).toMatchObject({ event: "revoke", caller: "agent local" })
    }),
  )

  it.scoped("joining the same team keeps the grants; another team, or leaving, clears them", () =>
    Effect.gen(function* () {
      const { client, consent, restart } = yield* granted()
      expect((yield* client.call("_acpmux/machine_join", { team: "acme" })).consent.screen).toBe("granted")
      expect((yield* client.call("_acpmux/machine_join", { team: "other" })).consent).toStrictEqual(none)
      yield* consent.grant("screen")
      yield* client.call("_acpmux/machine_leave", {})
      const status = yield* consentOf((yield* restart).client).get
      expect([status.consentRequired, status.consent, status.team]).toStrictEqual([false, none, null])
    }),
  )

  it.scoped("a grant that is being written does not undo a revoke that comes after it", () =>
    Effect.gen(function* () {
      const { consent, restart } = yield* joined()
      yield* Effect.all([consent.grant("screen"), consent.revoke("screen")], { concurrency: 2 })
      expect((yield* consent.get).consent.screen).toBe("none")
      expect((yield* consentOf((yield* restart).client).get).consent.screen).toBe("none")
    }),
  )

  it.scoped("nothing is allowed while an agent has the keyboard, or for 2 s after", () =>
    Effect.gen(function* () {
      const { client, consent } = yield* granted()
      const sessionId = yield* client.newChat()
      const turn = yield* client.begin(sessionId, "!ask execute rm")
      const { permissionId } = yield* client.pending(sessionId)
      const allow = ["_acpmux/permission_respond", { sessionId, permissionId, optionId: "allow_once" }]
      yield* client.call("_acpmux/machine_host", {})
      yield* consent.begin(1, "control")
      expect(reasonOf(yield* client.refusal(...allow))).toBe("permission.person_required")
      yield* consent.end(1)
      yield* TestClock.adjust(1999)
      expect(reasonOf(yield* client.refusal(...allow))).toBe("permission.person_required")
      yield* TestClock.adjust(1)
      yield* client.call(...allow)
      expect((yield* Fiber.join(turn)).stopReason).toBe("end_turn")
    }),
  )

  it.scoped("a control grant that was used cannot be prolonged until it is revoked, even by the next daemon", () =>
    Effect.gen(function* () {
      const { client, consent, restart } = yield* granted()
      yield* client.call("_acpmux/machine_host", {})
      yield* consent.use(1, "control")
      const next = consentOf((yield* restart).client)
      yield* TestClock.adjust(hour)
      expect((yield* Effect.flip(next.grant("control", "until_revoked"))).message).toContain("Revoke it first")
      yield* next.revoke("control")
      expect((yield* next.grant("control")).consent.control).toBe("granted")
    }),
  )
})

it.scoped("a local chat gets the bridge only when the config asks for computer use", () =>
  Effect.gen(function* () {
    const serversOf = Effect.fnUntraced(function* (config) {
      const { client } = yield* setUp({ config })
      return JSON.parse(yield* client.say(yield* client.newChat(), "!setup")).mcpServers
    })
    expect(yield* serversOf({})).toEqual([])
    expect(yield* serversOf({ computerUse: {} })).toMatchObject([{ name: "cmux-cua", args: ["cua-mcp"] }])
  }),
)
