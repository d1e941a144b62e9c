// The life of a chat: its prompts, its queue and its permission requests.
import { Effect, TestClock } from "effect"
import { expect } from "vitest"
import { settle } from "../../layers/daemon.ts"
import { reaches, submit } from "./actions.ts"
import { expectOnce, listed, recordsOf, timesHeard } from "./checks.ts"

const first = "!say one\n!sleep 0\n!say two"
const second = "!chunks 6 200"

/** A repeat shares the first call's outcome, so a turn that the fault has ended fails each time. */
const prompting = (promptId, text) => (world) =>
  Effect.matchEffect(world.here.client.prompt("work", text, { promptId, resend: true }), {
    onSuccess: ({ _meta }) => Effect.sync(() => (world[promptId] = _meta.acpmux.status ?? "completed")),
    onFailure: (error) =>
      Effect.filterOrFail(
        recordsOf(world.here, "work", promptId),
        (records) => records.at(-1)?.msg.status === "failed",
        () => error,
      ),
  })

export const prompt = {
  // The log rolls over to a new segment several times.
  hosts: { here: { config: { store: { segmentBytes: 1500 } } } },
  setUp: (world) =>
    Effect.gen(function* () {
      world.old = yield* world.here.client.newChat({ name: "old" })
      yield* world.here.restart
    }),
  steps: {
    create: ({ here }) =>
      Effect.flatMap(listed(here), (chats) =>
        chats.some(({ name }) => name === "work")
          ? Effect.void
          : here.client.newChat({ name: "work", policy: "approve-all" }),
      ),
    first: prompting("first", first),
    narrow: ({ here }) => here.client.call("_acpmux/set_policy", { sessionId: "work", policy: "deny-all" }),
    snapshot: () => Effect.zipRight(TestClock.adjust("250 millis"), settle),
    second: prompting("second", second),
    draft: ({ here }) => here.client.call("_acpmux/draft_set", { sessionId: "work", text: "half a thought" }),
    rename: ({ here, old }) => here.client.call("_acpmux/rename", { sessionId: old, newName: "older" }),
    remove: ({ here, old }) =>
      Effect.catchTag(here.client.call("session/delete", { sessionId: old }), "SessionNotFound", () => Effect.void),
  },
  check: (world, isDone) =>
    Effect.gen(function* () {
      const { here } = world
      const names = (yield* listed(here)).map(({ name }) => name)
      expect(names.length, "chats that can be read").toBe((yield* here.client.call("_acpmux/status", {})).sessions)
      if (!isDone("rename")) expect(names.join()).toContain("old")
      else expect(names).not.toContain("old")
      if (isDone("remove")) expect(names).toEqual(["work"])
      if (!isDone("create")) return

      const { policy } = yield* reaches(here, "work", ({ turn }) => turn === null)
      if (isDone("narrow")) expect(policy).toBe("deny-all")
      for (const [id, text, lastChunk] of [
        ["first", first, "two"],
        ["second", second, "5 ".padEnd(200, "x")],
      ]) {
        yield* expectOnce(world, here, "work", id, text, { hasEnded: isDone(id) })
        if (world[id] !== "completed") continue
        expect((yield* recordsOf(here, "work", id)).at(-1).msg.status, `the result of ${id}`).toBe("completed")
        const chunks = yield* here.client.events("work", "agent_message_chunk")
        expect(chunks.map(({ msg }) => msg.params.update.content.text)).toContain(lastChunk)
      }
      const numbers = (yield* here.client.events("work")).map(({ seq }) => seq)
      expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b))
      const { draft } = yield* here.client.call("_acpmux/draft_get", { sessionId: "work" })
      if (isDone("draft")) expect(draft).toBe("half a thought")
    }),
}

const edit =
  (change) =>
  ({ here }) =>
    here.client.call("_acpmux/queue_edit", { sessionId: "work", ...change })

export const queue = {
  hosts: { here: {} },
  setUp: ({ here }) =>
    Effect.gen(function* () {
      yield* here.client.newChat({ name: "work" })
      yield* submit(here, "work", "ahead", "!wait")
      for (const id of ["a", "b", "c"]) yield* submit(here, "work", id, `prompt ${id}`)
    }),
  steps: {
    update: edit({ op: "update", promptId: "b", text: "edited b" }),
    move: edit({ op: "move", promptId: "c", index: 0 }),
    remove: ({ here }) => here.client.call("_acpmux/queue_remove", { sessionId: "work", promptId: "a" }),
    add: ({ here }) => submit(here, "work", "d", "prompt d"),
    drain: (world) =>
      Effect.gen(function* () {
        yield* world.here.client.call("session/cancel", { sessionId: "work" })
        const isStill = ({ turn, queue }) => turn === null && queue.every(({ held }) => held)
        // A turn that failed holds the rest.
        do yield* edit({ op: "resume" })(world)
        while ((yield* reaches(world.here, "work", isStill)).queued > 0)
      }),
  },
  check: (world, isDone) =>
    Effect.gen(function* () {
      const { here } = world
      const { queue } = yield* here.client.info("work")
      const started = (yield* here.client.events("work", "turn_started")).map(({ msg }) => msg.promptId)
      const ended = (yield* here.client.events("work", "turn_result")).map(({ msg }) => msg.promptId)
      const order = [...new Set([...ended, ...started, ...queue.map(({ promptId }) => promptId)])]
      expect(order).toEqual(expect.arrayContaining(["b", "c", ...(isDone("add") ? ["d"] : [])]))
      if (!isDone("move")) expect(order).toContain("a")
      if (isDone("remove")) expect(order).not.toContain("a")
      if (isDone("move")) expect(order.indexOf("c")).toBeLessThan(order.indexOf("b"))
      if (isDone("update")) expect(queue.map((item) => item.prompt)).not.toContain("prompt b")
      expect(timesHeard(world, "prompt a") + timesHeard(world, "prompt b"), "withdrawn texts that were sent").toBe(0)
      for (const [id, text] of Object.entries({ ahead: "!wait", b: "edited b", c: "prompt c", d: "prompt d" })) {
        yield* expectOnce(world, here, "work", id, text, { hasEnded: isDone("drain") })
      }
    }),
}

/** The allows that reached an agent. */
function overhear({ machine }) {
  const allows = []
  for (const child of machine.spawned) {
    child.stdin.on("data", (data) => allows.push(...(String(data).match(/"optionId":"allow_\w+"/g) ?? [])))
  }
  return allows
}

const answer = (optionId) => (world) =>
  Effect.gen(function* () {
    const { pending } = yield* reaches(world.here, "work", (info) => info.turn === null || info.pending.length > 0)
    const asked = pending.find(({ request }) => request.toolCall.title === optionId)
    if (asked === undefined) return
    yield* world.here.client.call("_acpmux/permission_respond", { sessionId: "work", ...asked, optionId })
    world.answered.push(optionId)
  })

export const permission = {
  hosts: { here: {} },
  setUp: (world) =>
    Effect.map(world.here.client.newChat({ name: "work" }), () => {
      world.allows = overhear(world.here)
      world.answered = []
    }),
  steps: {
    ask: ({ here }) => submit(here, "work", "tools", "!ask edit allow_once\n!ask execute reject_once"),
    allow: answer("allow_once"),
    reject: answer("reject_once"),
    rules: ({ here }) => here.client.call("_acpmux/set_rules", { sessionId: "work", rules: { autoDeny: ["execute"] } }),
    distrust: ({ here }) => here.client.call("acp.trust.set", { cwd: here.machine.project, level: "untrusted" }),
  },
  check: (world, isDone) =>
    Effect.gen(function* () {
      const { client, machine } = world.here
      const sent = world.allows.length
      const decided = (yield* client.events("work", "permission_decision")).map(({ msg }) => msg.outcome.optionId)
      expect(decided).toEqual(expect.arrayContaining(world.answered))
      expect(sent, "allows that were sent").toBeLessThanOrEqual(decided.filter((id) => id === "allow_once").length)
      if (isDone("rules")) expect((yield* client.info("work")).rulesJson).toEqual({ autoDeny: ["execute"] })
      const { level } = yield* client.call("acp.trust.get", { cwd: machine.project })
      if (isDone("distrust")) expect(level).toBe("untrusted")
    }),
}
