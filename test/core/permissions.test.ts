import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { settle, setUp, until } from "../layers/daemon.ts"

/** What a tool call gets: the agent's answer, or `asked`. */
const outcomeOf = (client, sessionId, call) =>
  Effect.gen(function* () {
    const turn = yield* Effect.fork(client.say(sessionId, `!ask ${call}`))
    yield* until(() => Effect.map(client.info(sessionId), ({ pending }) => pending.length > 0 || turn.unsafePoll()))
    if (turn.unsafePoll()) return (yield* Fiber.join(turn)).trim()
    yield* client.call("session/cancel", { sessionId })
    yield* Fiber.join(turn)
    return "asked"
  })

const [yes, no, asked] = ["allow_once", "reject_once", "asked"]

describe("a policy decides by the kind of tool", () => {
  const table = {
    "approve-all": [yes, yes, yes, yes],
    yolo: [yes, yes, yes, yes],
    "approve-edits": [yes, yes, asked, asked],
    "approve-reads": [yes, asked, asked, asked],
    ask: [asked, asked, asked, asked],
    "deny-all": [no, no, no, no],
  }
  for (const [policy, expected] of Object.entries(table)) {
    it.scoped(policy, () =>
      Effect.gen(function* () {
        const { client } = yield* setUp()
        const sessionId = yield* client.newChat({ policy })
        const kinds = ["read", "edit", "execute", "delete"]
        expect(yield* Effect.forEach(kinds, (kind) => outcomeOf(client, sessionId, `${kind} Tool`))).toEqual(expected)
      }),
    )
  }
})

describe("rules", () => {
  const cases = [
    ["deny outranks approve", "ask", { autoDeny: ["RM"], autoApprove: ["*"] }, "execute rm -rf x", no],
    ["approve outranks ask", "ask", { autoApprove: ["ls"], ask: ["execute"] }, "execute ls -l", yes],
    ["ask outranks the default", "ask", { ask: ["execute"], default: "approve" }, "execute ls", asked],
    ["the default outranks the policy", "approve-all", { default: "deny" }, "read Read", no],
    ["deny-all outranks a rule", "deny-all", { autoApprove: ["*"] }, "read Read", no],
    ["an entry with a space is a prefix", "ask", { autoApprove: ["git status"] }, "execute git status -s", yes],
    ["one without is not", "ask", { autoApprove: ["gi"] }, "execute git status", asked],
    ["a title ends at its colon", "ask", { autoDeny: ["bash"] }, "execute Bash: make", no],
  ]
  for (const [name, policy, rules, call, expected] of cases) {
    it.scoped(name, () =>
      Effect.gen(function* () {
        const { client } = yield* setUp()
        const sessionId = yield* client.newChat({ policy })
        yield* client.call("_acpmux/set_rules", { sessionId, rules })
        expect(yield* outcomeOf(client, sessionId, call)).toBe(expected)
      }),
    )
  }

  it.scoped("refuse a misspelt key", () =>
    Effect.gen(function* () {
      const { client } = yield* setUp()
      const error = yield* client.refusal("_acpmux/set_rules", {
        sessionId: yield* client.newChat(),
        rules: { deny: [] },
      })
      expect([error.code, error.message]).toEqual([-32602, expect.stringContaining("rules.deny")])
    }),
  )
})

const withRequest = Effect.gen(function* () {
  const world = yield* setUp()
  const { client } = world
  const sessionId = yield* client.newChat()
  const turn = yield* Effect.fork(client.say(sessionId, "!ask edit Write"))
  const { permissionId } = yield* client.pending(sessionId)
  const answer = (optionId) => ["_acpmux/permission_respond", { sessionId, permissionId, optionId }]
  const heard = Effect.map(Fiber.join(turn), (text) => text.trim())
  return { ...world, sessionId, answer, heard }
})

const requestTo = (client) => until(() => client.received.find(({ method }) => method === "session/request_permission"))

describe("a waiting request", () => {
  it.scoped("takes only an option that it offers, and only once", () =>
    Effect.gen(function* () {
      const { client, sessionId, answer, heard } = yield* withRequest
      expect(yield* client.info(sessionId)).toMatchObject({ status: "waiting", pendingPermissions: 1 })
      expect((yield* client.refusal(...answer("maybe"))).code).toBe(-32602)
      yield* client.call(...answer(yes))
      expect((yield* client.refusal(...answer(no))).code).toBe(-32002)
      expect(yield* heard).toBe(yes)
    }),
  )

  it.scoped("is cancelled by an answer with no option", () =>
    Effect.gen(function* () {
      const { client, answer, heard } = yield* withRequest
      yield* client.call(...answer(undefined))
      expect(yield* heard).toBe("cancelled")
    }),
  )

  it.scoped("goes to every plain ACP client, also one that comes late, and the first answer wins", () =>
    Effect.gen(function* () {
      const { client, daemon, sessionId, heard } = yield* withRequest
      const late = yield* daemon.connect()
      yield* late.call("session/load", { sessionId })
      const [first, second] = [yield* requestTo(client), yield* requestTo(late)]
      expect(second.params).toMatchObject({ sessionId, toolCall: { title: "Write" } })
      late.reply(second.id, { outcome: { outcome: "selected", optionId: no } })
      expect(yield* heard).toBe(no)
      client.reply(first.id, { outcome: { outcome: "selected", optionId: yes } })
      yield* settle
      expect(client.notified("$/cancel_request")).toEqual([{ requestId: first.id }])
      expect(yield* client.events(sessionId, "permission_decision")).toHaveLength(1)
    }),
  )

  it.scoped("cannot be allowed once the policy denies it", () =>
    Effect.gen(function* () {
      const { client, sessionId, answer } = yield* withRequest
      yield* client.call("_acpmux/set_policy", { sessionId, policy: "deny-all" })
      expect(yield* client.refusal(...answer(yes))).toMatchObject({ code: -32000, data: { reason: "policy_changed" } })
    }),
  )

  it.scoped("can be rejected by an agent, but not allowed, by either route", () =>
    Effect.gen(function* () {
      const { daemon, sessionId, answer, heard } = yield* withRequest
      const inside = yield* daemon.connect({ isAgent: true })
      yield* inside.call("session/load", { sessionId })
      inside.reply((yield* requestTo(inside)).id, { outcome: { outcome: "selected", optionId: yes } })
      expect((yield* inside.refusal(...answer(yes))).data.reason).toBe("permission.person_required")
      yield* settle
      yield* inside.call(...answer(no))
      expect(yield* heard).toBe(no)
    }),
  )

  it.scoped("takes no lasting grant from the web", () =>
    Effect.gen(function* () {
      const { daemon, answer, heard } = yield* withRequest
      const web = yield* daemon.connect({ origin: "web" })
      expect((yield* web.refusal(...answer("allow_always"))).data.reason).toBe("remote.lasting_grant_refused")
      yield* web.call(...answer(yes))
      expect(yield* heard).toBe(yes)
    }),
  )

  it.scoped("is gone after a restart", () =>
    Effect.gen(function* () {
      const { sessionId, answer, restart } = yield* withRequest
      const { client } = yield* restart
      expect((yield* client.info(sessionId)).pending).toEqual([])
      expect((yield* client.refusal(...answer(yes))).code).toBe(-32002)
    }),
  )
})

it.scoped("approves nothing by a default that a broken config.json may have narrowed", () =>
  Effect.gen(function* () {
    const { client, machine } = yield* setUp({ config: { permissionPolicy: "approve-all" } })
    const sessionId = yield* client.newChat()
    expect(yield* outcomeOf(client, sessionId, "execute make")).toBe(yes)
    machine.write(`${machine.home}/config.json`, '{"permissionPolicy": "ask",}')
    expect(yield* outcomeOf(client, sessionId, "execute make")).toBe(asked)
  }),
)
