import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { checkpoint, recordPath, withSource } from "./support.ts"

describe("get", () => {
  it.scoped("finds a handoff by its id, its source or its target, and gives null for an ordinary chat", () =>
    Effect.gen(function* () {
      const { client, source, handoffs } = yield* withSource()
      const of = (sessionId) => client.call("_acpmux/handoff_get", { sessionId })
      expect([yield* of(source), yield* of("unknown")]).toEqual([null, null])
      const handoff = yield* handoffs.prepare()
      const target = handoff.target.sessionId
      expect([yield* handoffs.get(handoff), yield* of(source), yield* of(target)]).toEqual([handoff, handoff, handoff])
      yield* handoffs.discard(handoff)
      expect([yield* of(source), (yield* of(target)).state]).toEqual([null, "discarded"])
      expect((yield* client.refusal("_acpmux/handoff_get", {})).code).toBe(-32602)
    }),
  )

  it.scoped("reads enforcement from the live chat, and from the record once the chat is gone", () =>
    Effect.gen(function* () {
      const { client, handoffs } = yield* withSource()
      const handoff = yield* handoffs.prepare()
      const { sessionId } = handoff.target
      yield* client.call("_acpmux/set_policy", { sessionId, policy: "deny-all" })
      expect((yield* handoffs.get(handoff)).target.enforcement.policy).toBe("deny-all")
      yield* client.call("session/delete", { sessionId })
      expect((yield* handoffs.get(handoff)).target.enforcement.policy).toBe("ask")
    }),
  )
})

it.scoped.each(["source", "target"])("a capsule leaves the disk with the last of its chats, the %s", (last) =>
  Effect.gen(function* () {
    const world = yield* withSource()
    const [handoff, other] = [yield* world.handoffs.prepare(), yield* world.handoffs.prepare({ handoffKey: "other" })]
    const isStored = (one) => world.machine.disk.existsSync(recordPath(world.machine, one))
    yield* world.client.call("session/delete", { sessionId: other.target.sessionId })
    yield* world.client.call("session/delete", {
      sessionId: handoff[last === "source" ? "target" : "source"].sessionId,
    })
    expect([handoff, other].map(isStored)).toEqual([true, last === "source"])

    const { client, handoffs } = yield* world.restart
    yield* client.call("_acpmux/kill", { sessionId: handoff[last].sessionId, purge: true })
    expect([handoff, other].map(isStored)).toEqual([false, false])
    expect((yield* handoffs.refused.start(handoff)).data.reason).toBe("not_found")
  }),
)

it.scoped("every method answers not_found for an unknown handoff", () =>
  Effect.gen(function* () {
    const { refused } = (yield* withSource()).handoffs
    const unknown = { handoffId: "nothing", revision: 1 }
    const calls = [
      refused.get(unknown),
      refused.draft(unknown, "d", "x"),
      refused.start(unknown),
      refused.discard(unknown),
    ]
    for (const error of yield* Effect.all(calls)) {
      expect(error).toMatchObject({ code: -32002, data: { reason: "not_found" } })
    }
  }),
)

describe("draft", () => {
  it.scoped("saves edits under the next revision, across a restart, and leaves the context as it was", () =>
    Effect.gen(function* () {
      const { handoffs, restart } = yield* withSource()
      const first = yield* handoffs.prepare()
      const second = yield* handoffs.draft(first, "d1", "", {
        capsule: { text: "Mine", memoryRefs: ["a"] },
        checkpoint,
      })
      expect(second).toMatchObject({ revision: 2, capsule: { text: "Mine", context: first.capsule.context } })
      expect(second.target.coverage.slice(-2)).toMatchObject([
        { item: "memory", status: "included" },
        { item: "checkpoint", status: "included", detail: "abc123" },
      ])
      expect(yield* (yield* restart).handoffs.get(first)).toEqual(second)
    }),
  )

  it.scoped("answers a replayed key with that write's own snapshot, and writes nothing", () =>
    Effect.gen(function* () {
      const { machine, handoffs, restart } = yield* withSource()
      const first = yield* handoffs.prepare()
      yield* handoffs.draft(yield* handoffs.draft(first, "d1", "One"), "d2", "Two")
      const stored = machine.disk.readFileSync(recordPath(machine, first), "utf8")
      const next = yield* restart
      expect(yield* next.handoffs.draft(first, "d1", "Ignored")).toMatchObject({
        revision: 2,
        capsule: { text: "One" },
      })
      expect(machine.disk.readFileSync(recordPath(machine, first), "utf8")).toBe(stored)
    }),
  )

  it.scoped("remembers the last eight keys", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const first = yield* handoffs.prepare()
      for (let n = 1; n <= 9; n++) yield* handoffs.draft({ ...first, revision: n }, `d${n}`, `Text ${n}`)
      expect((yield* handoffs.draft(first, "d2", "Other")).capsule.text).toBe("Text 2")
      expect((yield* handoffs.refused.draft(first, "d1", "Other")).data.reason).toBe("stale_revision")
    }),
  )

  it.scoped("reconciles a stale revision with equal content, and refuses other content with the current record", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const first = yield* handoffs.prepare()
      const current = yield* handoffs.draft(first, "d1", "One")
      expect(yield* handoffs.draft(first, "d2", "One")).toEqual(current)
      const error = yield* Effect.flip(handoffs.draft(first, "d3", "Other"))
      expect(error).toMatchObject({ _tag: "HandoffRefused", code: -32000, reason: "stale_revision", handoff: current })
    }),
  )

  it.scoped("lets one of two racing edits win", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const first = yield* handoffs.prepare()
      const edits = ["A", "B"].map((text) => handoffs.draft(first, text, text))
      const [lost, won] = yield* Effect.partition(edits, (edit) => edit, { concurrency: 2 })
      expect(lost).toMatchObject([{ reason: "stale_revision" }])
      expect([yield* handoffs.get(first)]).toEqual(won)
    }),
  )

  it.scoped("keeps a checkpoint's first stamp, keeps it when absent, and clears it on null", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const first = yield* handoffs.prepare({ checkpoint: { ref: " abc123 ", attest: true } })
      const stamped = { ref: "abc123", attestedBy: "user", attestedAt: "1970-01-01T00:00:00.000Z" }
      yield* TestClock.adjust("1 second")
      const same = yield* handoffs.draft(first, "d1", "One", { checkpoint })
      const absent = yield* handoffs.draft(same, "d2", "Two")
      const cleared = yield* handoffs.draft(absent, "d3", "Two", { checkpoint: null })
      expect([same, absent, cleared].map(({ capsule }) => capsule.checkpoint)).toEqual([stamped, stamped, null])
      expect(cleared.updatedAt).toBe("1970-01-01T00:00:01.000Z")
    }),
  )

  it.scoped("counts the limit in UTF-8 bytes", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const full = "é".repeat(32_768)
      const handoff = yield* handoffs.draft(yield* handoffs.prepare(), "d1", full)
      const data = { reason: "capsule_too_large", limit: 65_536, bytes: 65_537 }
      expect(yield* handoffs.refused.draft(handoff, "d2", `${full}x`)).toMatchObject({ code: -32602, data })
      expect((yield* handoffs.refused.start(handoff, { capsule: { text: `${full}x` } })).data).toEqual(data)
    }),
  )

  it.scoped("is refused once the capsule was sent", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const handoff = yield* handoffs.prepare()
      yield* handoffs.start(handoff)
      const { data } = yield* handoffs.refused.draft(handoff, "d1", "Late")
      expect(data).toMatchObject({ reason: "not_draft", handoff: { state: "started" } })
    }),
  )
})

describe("discard", () => {
  it.scoped("closes the target, keeps the source, can be repeated, and is final", () =>
    Effect.gen(function* () {
      const { client, source, handoffs } = yield* withSource()
      const before = yield* client.info(source)
      const handoff = yield* handoffs.prepare()
      const answer = { handoffId: handoff.handoffId, discarded: true }
      expect([yield* handoffs.discard(handoff), yield* handoffs.discard(handoff)]).toEqual([answer, answer])
      expect((yield* client.info(handoff.target.sessionId)).status).toBe("closed")
      expect(yield* client.info(source)).toEqual(before)
      expect((yield* handoffs.prepare()).state).toBe("discarded")
      for (const call of [handoffs.refused.draft(handoff, "d", "x"), handoffs.refused.start(handoff)]) {
        expect((yield* call).data).toMatchObject({ reason: "discarded", handoff: { state: "discarded" } })
      }
    }),
  )

  it.scoped("is refused after a start", () =>
    Effect.gen(function* () {
      const { handoffs } = yield* withSource()
      const handoff = yield* handoffs.prepare()
      yield* handoffs.start(handoff)
      expect((yield* handoffs.refused.discard(handoff)).data.reason).toBe("already_started")
    }),
  )

  it.scoped("leaves open a target that the person has prompted by hand", () =>
    Effect.gen(function* () {
      const { client, handoffs } = yield* withSource()
      const handoff = yield* handoffs.prepare()
      yield* client.prompt(handoff.target.sessionId, "Mine now")
      yield* handoffs.discard(handoff)
      expect((yield* client.info(handoff.target.sessionId)).status).toBe("ready")
    }),
  )
})
