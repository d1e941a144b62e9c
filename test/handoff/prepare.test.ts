import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { agent, setUp, until } from "../layers/daemon.ts"
import { capsulesHeard, chatCount, checkpoint, handoffsOf, recordPath, withSource } from "./support.ts"

const operations = ["prepare", "get", "draft", "start", "discard"].map((name) => `_acpmux/handoff_${name}`)

it.scoped("advertises the five methods and the capsule's size", () =>
  Effect.gen(function* () {
    const { client } = yield* setUp()
    const { acpmux } = (yield* client.call("initialize", { protocolVersion: 1 }))._meta
    expect(acpmux.operations).toEqual(operations)
    expect(acpmux.handoff).toEqual({ maxCapsuleBytes: 65_536 })
  }),
)

it.scoped("puts the effective policy and the agent's mode on every summary", () =>
  Effect.gen(function* () {
    const harnesses = { claude: agent("claude", { modes: ["auto", "default"] }) }
    const { client } = yield* setUp({ config: { permissionPolicy: "approve-reads", harnesses } })
    const sessionId = yield* client.newChat({ harness: "claude" })
    const summaries = [
      yield* client.info(sessionId),
      (yield* client.call("_acpmux/sessions", {})).sessions[0],
      (yield* client.call("session/list", {})).sessions[0]._meta.acpmux,
      yield* client.call("_acpmux/rename", { sessionId, newName: "other" }),
    ]
    for (const { enforcement } of summaries) {
      expect(enforcement).toEqual({
        policy: "approve-reads",
        label: "native_policy",
        isolation: "unverified",
        detail: expect.stringContaining("mode default"),
      })
    }
  }),
)

it.scoped("makes a draft and an unprompted target in the source's folder, and leaves the source alone", () =>
  Effect.gen(function* () {
    const { client, machine, source, handoffs } = yield* withSource({ policy: "approve-edits" })
    const before = yield* client.events(source)
    const handoff = yield* handoffs.prepare({ memoryRefs: ["notes.md"] })

    const side = { cwd: machine.project, enforcement: { policy: "approve-edits", label: "native_policy" } }
    expect(handoff).toMatchObject({
      handoffKey: "key",
      state: "draft",
      revision: 1,
      promptId: null,
      turnId: null,
      createdAt: "1970-01-01T00:00:00.000Z",
      source: { ...side, sessionId: source, harness: "alpha", seq: before.at(-1).seq },
      target: { ...side, harness: "beta", coverage: handoff.source.coverage },
      capsule: { maxBytes: 65_536, memoryRefs: ["notes.md"], checkpoint: null },
    })
    expect(handoff.capsule.context).toMatchObject({ toSeq: handoff.source.seq, truncated: false })
    expect(handoff.capsule.text).toContain("User: Add a retry flag")
    expect(handoff.source.coverage.map(({ item }) => item).join()).toBe(
      "transcript,tool_output,plan,files,model,memory,checkpoint",
    )
    expect(yield* client.info(handoff.target.sessionId)).toMatchObject({ turnCount: 0, tags: { handoffKey: "key" } })
    expect(machine.heard).toEqual(["Add a retry flag"])
    expect(yield* client.events(source)).toEqual(before)
  }),
)

it.scoped("stores the record privately, under an id that the daemon chose", () =>
  Effect.gen(function* () {
    const { machine, handoffs } = yield* withSource()
    const handoff = yield* handoffs.prepare({ handoffKey: "../../escape" })
    const folder = `${machine.home}/handoffs`
    expect(machine.disk.readdirSync(folder)).toEqual([`${handoff.handoffId}.json`])
    expect(machine.disk.statSync(folder).mode & 0o777).toBe(0o700)
    expect(machine.disk.statSync(recordPath(machine, handoff)).mode & 0o777).toBe(0o600)
    expect((yield* handoffs.refused.get({ handoffId: "../config" })).data.reason).toBe("not_found")
  }),
)

it.scoped("cuts the oldest context first, within 64 KiB of UTF-8, and keeps the first prompt", () =>
  Effect.gen(function* () {
    const { client, source, handoffs } = yield* withSource()
    for (let turn = 0; turn < 30; turn++) yield* client.prompt(source, `!say reply-${turn} ${"語".repeat(2000)}`)
    const handoff = yield* handoffs.prepare()
    const { text, context } = handoff.capsule
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(65_536)
    expect(text).toContain("Add a retry flag")
    expect(text).toContain("Assistant: reply-29")
    expect(text).not.toContain("Assistant: reply-0 ")
    expect(text).not.toContain("\ufffd")
    expect(context.truncated && context.bytes < context.totalBytes).toBe(true)
    expect(handoff.source.coverage[0].status).toBe("summarized")
    expect((yield* handoffs.draft(handoff, "same", text)).revision).toBe(1)
  }),
)

describe("a repeated key", () => {
  it.scoped("gives the same record, at once and after a restart", () =>
    Effect.gen(function* () {
      const { handoffs, restart } = yield* withSource()
      const [first, second] = yield* Effect.all([handoffs.prepare(), handoffs.prepare()], { concurrency: 2 })
      expect(second).toEqual(first)
      const next = yield* restart
      expect(yield* next.handoffs.prepare({ sessionId: "fix", policy: "narrower" })).toEqual(first)
      expect(yield* chatCount(next.client)).toBe(2)
    }),
  )

  it.scoped("adopts the target of a prepare that died before saving its record", () =>
    Effect.gen(function* () {
      const { machine, handoffs, restart } = yield* withSource()
      const lost = yield* handoffs.prepare()
      machine.disk.rmSync(recordPath(machine, lost))
      const next = yield* restart
      const again = yield* next.handoffs.prepare()
      expect(again.handoffId).not.toBe(lost.handoffId)
      expect(again.target.sessionId).toBe(lost.target.sessionId)
      expect(yield* chatCount(next.client)).toBe(2)
    }),
  )

  it.scoped("does not adopt a tagged chat that is wider than the source", () =>
    Effect.gen(function* () {
      const { client, handoffs } = yield* withSource()
      const sessionId = yield* client.newChat({ harness: "beta", policy: "approve-all" })
      yield* client.call("_acpmux/tag", { sessionId, set: { handoffKey: "key" } })
      expect((yield* handoffs.refused.prepare()).data).toEqual({ reason: "key_conflict" })
      expect((yield* client.info(sessionId)).policy).toBe("approve-all")
    }),
  )

  it.scoped("is a conflict for another agent or another source", () =>
    Effect.gen(function* () {
      const { client, handoffs } = yield* withSource({}, { config: { harnesses: { gamma: agent("gamma") } } })
      const handoff = yield* handoffs.prepare()
      for (const change of [{ harness: "gamma" }, { sessionId: yield* client.newChat() }]) {
        expect(yield* handoffs.refused.prepare(change)).toEqual(
          expect.objectContaining({ code: -32602, data: { reason: "key_conflict", handoff } }),
        )
      }
    }),
  )

  it.scoped("with renew gives a fresh handoff only once the source has grown or it was discarded", () =>
    Effect.gen(function* () {
      const { client, source, handoffs } = yield* withSource()
      const renew = handoffs.prepare({ renew: true })
      const first = yield* renew
      expect((yield* renew).handoffId).toBe(first.handoffId)
      yield* client.prompt(source, "Also log each retry")
      const second = yield* renew
      expect(second.capsule.text).toContain("Also log each retry")
      expect((yield* handoffs.get(first)).state).toBe("discarded")
      yield* handoffs.discard(second)
      expect(yield* renew).toMatchObject({ state: "draft", handoffKey: "key#3" })
    }),
  )
})

it.scoped("locks by key, so a slow launch holds up no other handoff", () =>
  Effect.gen(function* () {
    const config = { harnesses: { slow: agent("slow", { mute: true }) } }
    const { client, machine, handoffs } = yield* withSource({}, { config })
    const slow = yield* Effect.fork(handoffs.refused.prepare({ harness: "slow", handoffKey: "slow" }))
    yield* until(() => machine.spawned.length === 2)
    expect((yield* handoffs.prepare()).state).toBe("draft")
    expect(slow.unsafePoll()).toBeNull()
    yield* TestClock.adjust("10 minutes")
    expect((yield* Fiber.join(slow)).data.reason).toBe("agent.start_timeout")
    expect(yield* chatCount(client)).toBe(2)
  }),
)

describe("a refused prepare leaves no target", () => {
  const config = { harnesses: { twin: agent("alpha"), odd: agent("odd", { modes: ["anything"] }) } }
  const cases = [
    ["the source's profile", {}, { harness: "alpha" }, -32602, "same_harness"],
    ["the source's family", {}, { harness: "twin" }, -32602, "same_harness"],
    ["an unknown agent", {}, { harness: "nobody" }, -32602, "harness.unavailable"],
    ["an unknown source", {}, { sessionId: "nothing" }, -32002, "session_not_found"],
    ["nothing narrower", { policy: "deny-all" }, { policy: "narrower" }, -32602, "policy_unmappable"],
    ["a target in a wider mode", {}, { harness: "odd" }, -32602, "policy_unmappable"],
    ["no attestation", {}, { checkpoint: { ref: "abc" } }, -32602, "checkpoint_unattested"],
    ["a text for attest", {}, { checkpoint: { ref: "abc", attest: "true" } }, -32602, "checkpoint_unattested"],
    ["a blank ref", {}, { checkpoint: { ref: " ", attest: true } }, -32602, "checkpoint_unattested"],
    ["an empty key", {}, { handoffKey: "" }, -32602, undefined],
    ["a wider policy", {}, { policy: "wider" }, -32602, undefined],
    ["refs that are no texts", {}, { memoryRefs: [1] }, -32602, undefined],
  ]
  for (const [name, chat, params, code, reason] of cases) {
    it.scoped(name, () =>
      Effect.gen(function* () {
        const { client, handoffs } = yield* withSource(chat, { config })
        const error = yield* handoffs.refused.prepare(params)
        expect([error.code, error.data?.reason]).toEqual([code, reason])
        if (reason && code !== -32002) expect(error.message.startsWith(`${reason}: `)).toBe(true)
        expect(yield* chatCount(client)).toBe(1)
      }),
    )
  }

  for (const prompt of ["!wait", "!ask edit Write"]) {
    it.scoped(`a source in the turn ${prompt}`, () =>
      Effect.gen(function* () {
        const { client, source, handoffs } = yield* withSource()
        yield* client.begin(source, prompt)
        expect(yield* handoffs.refused.prepare()).toMatchObject({ code: -32000, data: { reason: "source_busy" } })
        expect(yield* chatCount(client)).toBe(1)
      }),
    )
  }

  it.scoped("a record that cannot be saved", () =>
    Effect.gen(function* () {
      const { client, machine, handoffs } = yield* withSource()
      machine.write(`${machine.home}/handoffs`, "a file where the folder belongs")
      expect((yield* handoffs.refused.prepare()).data.reason).toBe("storage.failed")
      expect(yield* chatCount(client)).toBe(1)
    }),
  )
})

describe("the target is never wider", () => {
  const ladder = ["approve-all", "approve-edits", "approve-reads", "ask", "deny-all"]
  for (const [step, policy] of ladder.slice(0, -1).entries()) {
    it.scoped(`narrower steps down from ${policy}`, () =>
      Effect.gen(function* () {
        const { handoffs } = yield* withSource({ policy })
        expect((yield* handoffs.prepare({ policy: "narrower" })).target.enforcement.policy).toBe(ladder[step + 1])
      }),
    )
  }

  it.scoped("its own defaults do not outrank the source's policy", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource({}, { config: { defaults: { beta: { policy: "approve-all" } } } })
      expect((yield* handoffs.prepare()).target.enforcement.policy).toBe("ask")
    }),
  )

  it.scoped("it inherits deny and ask rules, and no approving one", () =>
    Effect.gen(function* () {
      const { client, source, handoffs } = yield* withSource({ policy: "approve-all" })
      const rules = { autoDeny: ["rm"], ask: ["git push"], autoApprove: ["ls"] }
      yield* client.call("_acpmux/set_rules", { sessionId: source, rules })
      const { sessionId } = (yield* handoffs.prepare()).target
      expect((yield* client.info(sessionId)).rulesJson).toEqual({ autoDeny: ["rm"], ask: ["git push"] })
      expect(yield* client.say(sessionId, "!ask execute rm -rf build")).toBe("reject_once\n")
    }),
  )

  it.scoped("it is put in its narrowest mode, whatever it starts in", () =>
    Effect.gen(function* () {
      const harnesses = { codex: agent("codex", { modes: ["agent-full-access", "read-only"] }) }
      const { handoffs } = yield* withSource({}, { config: { harnesses } })
      expect((yield* handoffs.prepare({ harness: "codex" })).target.enforcement.detail).toContain("mode read-only")
    }),
  )
})

it.scoped("prompts held behind a usage limit neither block a handoff nor get lost", () =>
  Effect.gen(function* () {
    const { client, machine, source, handoffs } = yield* withSource()
    const failing = yield* client.begin(source, "!ask read Look\n!limit")
    yield* client.begin(source, "Then update the docs")
    const { permissionId } = yield* client.pending(source)
    yield* client.call("_acpmux/permission_respond", { sessionId: source, permissionId, optionId: "allow_once" })
    expect((yield* Effect.flip(Fiber.join(failing))).reason).toBe("agent.usage_limit")
    yield* handoffs.start(yield* handoffs.prepare())
    expect(yield* until(() => capsulesHeard(machine)[0])).toContain("Then update the docs")
    expect((yield* client.info(source)).queue).toMatchObject([{ prompt: "Then update the docs", held: true }])
  }),
)

it.scoped("an agent may prepare, but not attest, edit or plant the key", () =>
  Effect.gen(function* () {
    const { daemon, source } = yield* withSource()
    const client = yield* daemon.connect({ isAgent: true })
    const handoffs = handoffsOf(client, source)
    const handoff = yield* handoffs.prepare()
    const refusals = [
      yield* handoffs.refused.prepare({ handoffKey: "other", checkpoint }),
      yield* handoffs.refused.draft(handoff, "d", "Do something else"),
      yield* handoffs.refused.start(handoff),
      yield* client.refusal("_acpmux/tag", { sessionId: source, set: { handoffKey: "x" } }),
    ]
    for (const { data } of refusals) expect(data.reason).toBe("permission.person_required")
  }),
)
