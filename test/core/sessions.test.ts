import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { settle, setUp, until } from "../layers/daemon.ts"

const textsOf = ({ events }) => events.map(({ msg }) => msg.params.update.content.text.trim()).join()

it.scoped("finds a chat by id, name or unique prefix", () =>
  Effect.gen(function* () {
    const { client } = yield* setUp()
    const [fix, fixture] = yield* Effect.forEach(["fix", "fixture", "fine"], (name) => client.newChat({ name }))
    const found = yield* Effect.forEach([fix, "fix", "fixt", fixture.slice(0, -1)], client.info)
    expect(found.map(({ sessionId }) => sessionId)).toEqual([fix, fix, fixture, fixture])
    const refusal = (sessionId) => client.refusal("_acpmux/info", { sessionId })
    expect(yield* refusal("fi")).toMatchObject({ code: -32602, data: { reason: "ambiguous_session" } })
    expect(yield* refusal("../x")).toMatchObject({
      code: -32002,
      message: expect.stringMatching(/^no session matches/),
    })
  }),
)

it.scoped("names chats after their folder, and refuses a name that is taken or invalid", () =>
  Effect.gen(function* () {
    const { client, machine } = yield* setUp()
    const cwd = "/srv/Café app"
    machine.disk.mkdirSync(cwd, { recursive: true })
    const ids = yield* Effect.replicateEffect(client.newChat({ cwd }), 2, { concurrency: 2 })
    const names = (yield* Effect.forEach(ids, client.info)).map(({ name }) => name)
    expect(new Set(names)).toEqual(new Set(["Cafe-app", "Cafe-app-2"]))
    for (const name of [names[1], "-x", ".x", "a b", "x".repeat(81)]) {
      expect((yield* client.refusal("session/new", { cwd, name })).code).toBe(-32602)
      expect((yield* client.refusal("_acpmux/rename", { sessionId: ids[0], newName: name })).code).toBe(-32602)
    }
  }),
)

it.scoped("needs a folder that exists, by an absolute path", () =>
  Effect.gen(function* () {
    const { client, machine } = yield* setUp()
    for (const cwd of ["project", "/missing", `${machine.home}/config.json`]) {
      expect((yield* client.refusal("session/new", { cwd })).code).toBe(-32602)
    }
  }),
)

it.scoped("keeps name, tags, draft, policy and rules across a restart, and lets a tag expire", () =>
  Effect.gen(function* () {
    const { client, restart } = yield* setUp()
    const sessionId = yield* client.newChat()
    yield* client.call("_acpmux/rename", { sessionId, newName: "kept" })
    yield* client.call("_acpmux/tag", { sessionId, set: { team: "a", gone: "x" } })
    yield* client.call("_acpmux/tag", { sessionId, set: { brief: "b" }, remove: ["gone"], ttlSeconds: 10 })
    yield* client.call("_acpmux/draft_set", { sessionId, text: "half a thought" })
    yield* client.call("_acpmux/set_policy", { sessionId, policy: "accept-edits" })
    yield* client.call("_acpmux/set_rules", { sessionId, rules: { ask: ["rm"] } })
    const next = (yield* restart).client
    const chat = yield* next.info("kept")
    expect(chat).toMatchObject({ status: "idle", policy: "approve-edits", rules: true, rulesJson: { ask: ["rm"] } })
    expect(chat.tags).toEqual({ team: "a", brief: "b" })
    expect((yield* next.call("_acpmux/draft_get", { sessionId })).draft).toBe("half a thought")
    yield* TestClock.adjust("10 seconds")
    expect((yield* next.info(sessionId)).tags).toEqual({ team: "a" })
  }),
)

it.scoped("deletes a chat with its files", () =>
  Effect.gen(function* () {
    const { client, machine } = yield* setUp()
    const sessionId = yield* client.newChat()
    yield* client.begin(sessionId, "!wait")
    expect(yield* client.call("_acpmux/kill", { sessionId, purge: true })).toEqual({ sessionId, purged: true })
    yield* TestClock.adjust("1 minute")
    yield* settle
    expect(machine.disk.existsSync(`${machine.home}/sessions/${sessionId}`)).toBe(false)
    expect((yield* client.call("session/list", {})).sessions).toEqual([])
  }),
)

describe("the log", () => {
  const withLog = Effect.gen(function* () {
    const world = yield* setUp({ config: { store: { segmentBytes: 1024 } } })
    const sessionId = yield* world.client.newChat()
    for (const prompt of ["!chunks 10", "!think Hmm"]) yield* world.client.prompt(sessionId, prompt)
    return { ...world, sessionId }
  })
  const kinds = ["agent_message_chunk"]

  it.scoped("pages both ways across segments, and counts only matches", () =>
    Effect.gen(function* () {
      const { restart, machine, sessionId } = yield* withLog
      const { client } = yield* restart
      expect(machine.disk.readdirSync(`${machine.home}/sessions/${sessionId}/events`).length).toBeGreaterThan(1)
      const page = (query) => client.call("_acpmux/events", { sessionId, kinds, limit: 4, ...query })
      const first = yield* page({})
      const rest = yield* page({ afterSeq: first.events.at(-1).seq, limit: 6 })
      const back = yield* page({ beforeSeq: rest.events.at(-1).seq })
      const newest = yield* client.call("_acpmux/attach", { sessionId, kinds, limit: 2 })
      expect([first, rest, back, newest].map((each) => [textsOf(each), each.hasMore])).toEqual([
        ["0,1,2,3", true],
        ["4,5,6,7,8,9", false],
        ["5,6,7,8", true],
        ["8,9", true],
      ])
      const future = yield* client.refusal("_acpmux/events", { sessionId, afterSeq: first.lastSeq + 1 })
      expect([future.code, future.message]).toEqual([-32602, expect.stringMatching(/^cursor_future/)])
    }),
  )

  it.scoped("joins runs of chunks on request, and pages on from either end of one", () =>
    Effect.gen(function* () {
      const { client, sessionId } = yield* withLog
      const page = (query) => client.call("_acpmux/events", { sessionId, joinChunks: true, kinds, ...query })
      const first = yield* page({ limit: 4 })
      const rest = yield* page({ afterSeq: first.events[0].seq })
      const last = yield* page({ beforeSeq: first.lastSeq, limit: 3 })
      const before = yield* page({ beforeSeq: last.events[0].seq })
      expect([first, rest, last, before].map(textsOf)).toEqual(["0 1 2 3", "4 5 6 7 8 9", "7 8 9", "0 1 2 3 4 5 6"])
      const mixed = yield* page({ kinds: [...kinds, "agent_thought_chunk"] })
      expect(textsOf(mixed)).toBe("0 1 2 3 4 5 6 7 8 9,Hmm")
    }),
  )

  it.scoped("numbers every record, and sorts them into categories", () =>
    Effect.gen(function* () {
      const { client, sessionId } = yield* withLog
      const [all, mux, wire, transcript] = yield* Effect.forEach(["all", "mux", "wire", "transcript"], (category) =>
        client.events(sessionId, category),
      )
      expect(all.map(({ seq }) => seq)).toEqual(all.map((_, index) => index + 1))
      expect(mux.length + wire.length).toBe(all.length)
      expect([...new Set(transcript.map(({ kind }) => kind))].join()).toBe(
        "user_message,turn_started,agent_message_chunk,turn_result,agent_thought_chunk",
      )
    }),
  )

  it.scoped("is replayed as ACP updates before session/load answers", () =>
    Effect.gen(function* () {
      const { daemon, sessionId } = yield* withLog
      const editor = yield* daemon.connect()
      yield* editor.call("session/load", { sessionId })
      const updates = editor.notified("session/update").map(({ update }) => [update.sessionUpdate, update.content.text])
      expect(updates).toHaveLength(13)
      expect(updates.slice(-2)).toEqual([
        ["user_message_chunk", "!think Hmm"],
        ["agent_thought_chunk", "Hmm"],
      ])
    }),
  )

  it.scoped("reaches a client that attaches in mid-stream with no gap and no repeat, until it detaches", () =>
    Effect.gen(function* () {
      const { client, daemon, sessionId } = yield* withLog
      const viewer = yield* daemon.connect()
      yield* client.begin(sessionId, "!chunks 3000\n!say End")
      const page = yield* viewer.call("_acpmux/attach", { sessionId, afterSeq: 0, limit: 5000, eventStream: true })
      const seen = () => [...page.events, ...viewer.notified("_acpmux/event")]
      yield* until(() => seen().filter(({ kind }) => kind === "turn_result").length === 3)
      expect(seen().map(({ seq }) => seq)).toEqual(seen().map((_, index) => index + 1))
      expect(viewer.notified("session/update")).toEqual([])
      yield* viewer.call("_acpmux/detach", { sessionId })
      const count = viewer.received.length
      yield* client.prompt(sessionId, "unseen")
      yield* settle
      expect(viewer.received).toHaveLength(count)
    }),
  )
})

it.scoped("tells a watcher of every chat's changes and requests", () =>
  Effect.gen(function* () {
    const { client, daemon } = yield* setUp()
    const watcher = yield* daemon.connect()
    yield* watcher.call("_acpmux/watch", {})
    const sessionId = yield* client.newChat()
    yield* client.begin(sessionId, "!ask edit Write")
    const request = yield* until(() => watcher.notified("_acpmux/permission_pending")[0])
    expect(request).toMatchObject({ sessionId, via: "watch", request: { toolCall: { title: "Write" } } })
    yield* client.call("session/delete", { sessionId })
    yield* settle
    expect(watcher.notified("_acpmux/session_changed").map(({ kind }) => kind)).toEqual(
      expect.arrayContaining(["created", "turn_started", "permission_resolved", "turn_result", "purged"]),
    )
  }),
)

it.scoped("tells a client that loads a chat the agent's newest slash commands, after the answer", () =>
  Effect.gen(function* () {
    const { client, daemon } = yield* setUp()
    const sessionId = yield* client.newChat()
    const { agentSessionId } = yield* client.info(sessionId)
    for (const name of ["old", "review"]) {
      const update = { sessionUpdate: "available_commands_update", availableCommands: [{ name, description: "" }] }
      const message = { jsonrpc: "2.0", method: "session/update", params: { sessionId: agentSessionId, update } }
      yield* client.prompt(sessionId, `!junk ${JSON.stringify(message)}`)
    }
    const { channel } = yield* daemon.open()
    const load = { jsonrpc: "2.0", id: 1, method: "session/load", params: { sessionId } }
    channel.send([JSON.stringify(load)])
    const heard = []
    yield* Effect.forkScoped(
      Effect.forever(Effect.map(channel.receive, (lines) => heard.push(...lines.map((line) => JSON.parse(line))))),
    )
    yield* until(() => heard.at(-2)?.id === 1)
    expect(heard.at(-1).params).toMatchObject({ sessionId, update: { availableCommands: [{ name: "review" }] } })
  }),
)
