import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { settle, setUp, until } from "../layers/daemon.ts"

const withChat = (options) =>
  Effect.gen(function* () {
    const world = yield* setUp(options)
    return { ...world, sessionId: yield* world.client.newChat() }
  })

const queueOf = (client, sessionId) =>
  Effect.map(client.info(sessionId), ({ queue }) =>
    queue.map(({ prompt, held }) => (held ? `${prompt} (held)` : prompt)),
  )

/** A turn that runs until it is cancelled, with the prompts `a`, `b` and `c` behind it. */
const withQueue = Effect.gen(function* () {
  const world = yield* withChat()
  const { client, sessionId } = world
  const running = yield* client.begin(sessionId, "!wait")
  const waiting = yield* Effect.forEach("abc", (text) => client.begin(sessionId, text, { promptId: text }))
  const edit = (promptId, op, more) => client.call("_acpmux/queue_edit", { sessionId, promptId, op, ...more })
  return { ...world, running, waiting, edit }
})

it.scoped("acknowledges a prompt, streams its reply, and answers with the turn", () =>
  Effect.gen(function* () {
    const { client, sessionId } = yield* withChat()
    const { stopReason, _meta } = yield* client.prompt(sessionId, "!say Hello", { promptId: "p" })
    const { turnId, turnSeq } = _meta.acpmux
    expect(stopReason).toBe("end_turn")
    expect(client.notified("_acpmux/prompt_accepted")).toEqual([{ sessionId, promptId: "p", turnId, queued: false }])
    expect(client.notified("session/update").at(-1)).toMatchObject({
      sessionId,
      update: { content: { text: "Hello" } },
      _meta: { acpmux: { kind: "agent_message_chunk" } },
    })
    expect(yield* client.events(sessionId, "turn_started", "turn_result")).toMatchObject([
      { seq: turnSeq, msg: { promptId: "p", control: "local" } },
      { msg: { status: "completed", turnId, turnSeq } },
    ])
    expect(yield* client.info(sessionId)).toMatchObject({ status: "ready", turnCount: 1, preview: "Hello", turn: null })
  }),
)

it.scoped("records an update that comes after the turn has ended", () =>
  Effect.gen(function* () {
    const { client, sessionId } = yield* withChat()
    yield* client.prompt(sessionId, "!late One more thing")
    const late = yield* until(() => Effect.map(client.events(sessionId, "agent_message_chunk"), ([first]) => first))
    expect(late.msg.params.update.content.text).toBe("One more thing")
  }),
)

it.scoped("goes on with a turn whose client has left, and marks it unread", () =>
  Effect.gen(function* () {
    const { daemon, client, sessionId } = yield* withChat()
    yield* client.begin(sessionId, "!wait")
    client.hangUp()
    const other = yield* daemon.connect()
    yield* until(() => Effect.map(other.info(sessionId), ({ attached }) => attached === 0))
    expect((yield* other.info(sessionId)).status).toBe("running")
    yield* other.call("session/cancel", { sessionId })
    const ended = yield* until(() => Effect.map(other.info(sessionId), (chat) => chat.lastTurn && chat))
    expect(ended.unread).toBe(true)
    expect((yield* other.call("_acpmux/attach", { sessionId })).session.unread).toBe(false)
  }),
)

it.scoped("refuses an empty prompt", () =>
  Effect.gen(function* () {
    const { client, sessionId } = yield* withChat()
    for (const params of [{}, { text: " \n" }, { prompt: [] }]) {
      expect((yield* client.refusal("session/prompt", { sessionId, ...params })).code).toBe(-32602)
    }
  }),
)

it.scoped("stops an agent that ignores a cancel, and the chat carries on", () =>
  Effect.gen(function* () {
    const { client, machine, sessionId } = yield* withChat()
    const turn = yield* client.begin(sessionId, "!hang")
    yield* client.call("session/cancel", { sessionId })
    yield* settle
    yield* TestClock.adjust("10 seconds")
    expect((yield* Fiber.join(turn)).stopReason).toBe("cancelled")
    expect(machine.spawned[0].isGone).toBe(true)
    expect(yield* client.say(sessionId, "!recall")).toBe('["!hang"]')
  }),
)

describe("a prompt id", () => {
  it.scoped("runs once, while pending, when finished and after a restart", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, restart } = yield* withChat()
      const send = (through) => through.prompt(sessionId, "once", { promptId: "p" })
      const answers = [...(yield* Effect.replicateEffect(send(client), 3, { concurrency: 3 })), yield* send(client)]
      const afterRestart = yield* send((yield* restart).client)
      expect(new Set([...answers, afterRestart].map(({ _meta }) => _meta.acpmux.turnId)).size).toBe(1)
      expect(afterRestart._meta.acpmux).toMatchObject({ duplicate: true, status: "completed" })
      expect(machine.heard).toEqual(["once"])
    }),
  )

  it.scoped("is found in the whole log with resend", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId } = yield* withChat()
      for (let n = 0; n < 70; n++) yield* client.prompt(sessionId, `text ${n}`, { promptId: `p${n}` })
      const { _meta } = yield* client.prompt(sessionId, "text 0", { promptId: "p0", resend: true })
      expect(_meta.acpmux.duplicate).toBe(true)
      expect(machine.heard).toHaveLength(70)
    }),
  )

  it.scoped("belongs to one chat", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId } = yield* withChat()
      for (const id of [sessionId, yield* client.newChat()]) yield* client.prompt(id, "same", { promptId: "p" })
      expect(machine.heard).toEqual(["same", "same"])
    }),
  )

  it.scoped("is not sent again after a restart cut its turn off", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, restart } = yield* withChat()
      yield* client.begin(sessionId, "!hang", { promptId: "p" })
      yield* until(() => machine.heard.length === 1)
      const next = yield* restart
      expect((yield* next.client.info(sessionId)).lastTurn).toMatchObject({ promptId: "p", detail: "outcome_unknown" })
      const { _meta } = yield* next.client.prompt(sessionId, "!hang", { promptId: "p", resend: true })
      expect(_meta.acpmux).toMatchObject({ duplicate: true, detail: "outcome_unknown" })
      expect(machine.heard).toHaveLength(1)
    }),
  )
})

describe("the queue", () => {
  it.scoped("runs one turn at a time, in order", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, running, waiting } = yield* withQueue
      expect(client.notified("_acpmux/prompt_accepted").map(({ position }) => position)).toEqual([undefined, 1, 2, 3])
      expect(machine.heard).toEqual(["!wait"])
      yield* client.call("session/cancel", { sessionId })
      expect((yield* Fiber.join(running)).stopReason).toBe("cancelled")
      yield* Fiber.joinAll(waiting)
      expect(machine.heard).toEqual(["!wait", "a", "b", "c"])
    }),
  )

  it.scoped("takes updates, moves and removals", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, waiting, edit } = yield* withQueue
      yield* edit("a", "update", { text: "A" })
      yield* edit("c", "move", { index: 0 })
      expect((yield* client.call("_acpmux/queue_remove", { sessionId, promptId: "b" })).removed).toBe(true)
      expect(yield* Fiber.join(waiting[1])).toMatchObject({
        stopReason: "cancelled",
        _meta: { acpmux: { withdrawn: true } },
      })
      expect((yield* edit("b", "update", { text: "B" })).ok).toBe(false)
      yield* client.call("session/cancel", { sessionId })
      yield* Fiber.joinAll(waiting)
      yield* client.prompt(sessionId, "b", { promptId: "b", resend: true })
      expect(machine.heard).toEqual(["!wait", "c", "A"])
    }),
  )

  it.scoped("puts send_now next, and interrupt in place of the running turn", () =>
    Effect.gen(function* () {
      const { machine, running, waiting, edit } = yield* withQueue
      expect((yield* edit("b", "send_now")).sent).toBe("next")
      expect(running.unsafePoll()).toBeNull()
      expect((yield* edit("c", "interrupt")).sent).toBe("interrupt")
      yield* Fiber.joinAll(waiting)
      expect(machine.heard).toEqual(["!wait", "c", "b", "a"])
    }),
  )

  it.scoped("is held by a failed turn until it is resumed, and a new prompt runs ahead", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, running, waiting, edit } = yield* withQueue
      machine.spawned[0].exit(1)
      expect((yield* Effect.flip(Fiber.join(running))).reason).toBe("agent.exited")
      yield* client.prompt(sessionId, "new")
      expect(yield* queueOf(client, sessionId)).toEqual(["a (held)", "b (held)", "c (held)"])
      yield* edit("b", "send_now")
      yield* Fiber.join(waiting[1])
      expect(yield* queueOf(client, sessionId)).toEqual(["a (held)", "c (held)"])
      yield* edit(undefined, "resume")
      yield* Fiber.joinAll(waiting)
      expect(machine.heard).toEqual(["!wait", "new", "b", "a", "c"])
    }),
  )

  it.scoped("is rebuilt after a restart, with its edits and order", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, edit, restart } = yield* withQueue
      yield* edit("a", "update", { text: "A" })
      yield* edit("c", "move", { index: 0 })
      yield* client.call("_acpmux/queue_remove", { sessionId, promptId: "b" })
      const next = yield* (yield* restart).restart
      expect(yield* queueOf(next.client, sessionId)).toEqual(["c (held)", "A (held)"])
      yield* next.client.call("_acpmux/queue_edit", { sessionId, op: "resume" })
      yield* next.client.prompt(sessionId, "a", { promptId: "a" })
      expect(machine.heard).toEqual(["!wait", "c", "A"])
    }),
  )

  it.scoped("is withdrawn when the chat is closed, and a prompt reopens the chat", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, waiting } = yield* withQueue
      yield* client.call("session/close", { sessionId })
      for (const fiber of waiting) expect((yield* Fiber.join(fiber))._meta.acpmux.withdrawn).toBe(true)
      expect([(yield* client.info(sessionId)).status, machine.spawned[0].isGone]).toEqual(["closed", true])
      expect(yield* client.say(sessionId, "!recall")).toBe('["!wait"]')
    }),
  )
})
