// Listing and adopting chats begun outside acpmux, over the wire.
import { assert, describe, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { jsonLines } from "../brief/support/formats.ts"
import { sectionOf } from "../brief/support/planted.ts"
import { seeded } from "../brief/support/random.ts"
import { makeWorld, prepare, turn } from "../brief/support/world.ts"
import { agent } from "../layers/daemon.ts"

const listed = (client, params = {}) =>
  Effect.map(client.call("_acpmux/outside_sessions", params), ({ sessions }) => sessions)

function begun(world, format, prompt, seconds, options?) {
  const chat = world.chat(format, options)
  chat.begin(turn(chat.write, prompt))
  chat.touch(seconds)
  return chat
}

describe("the list", () => {
  it.scoped("has every format, newest first, with folder, time and first prompt", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const claude = world.chat("older Claude Code")
      claude.begin([
        ...claude.write.injected("Injected"),
        ...turn(claude.write, "hi"),
        ...turn(claude.write, "Fix the\nlogin"),
      ])
      claude.touch(10)
      const first = begun(world, "first Codex", `Use ghp_${seeded(1).token(36)}`, 30, { cwd: "/srv/café app" })
      const codex = begun(world, "Codex", "<task_description>Port it</task_description>", 20)
      const { client, machine } = yield* world.start
      const here = [
        {
          id: codex.id,
          family: "codex",
          cwd: machine.project,
          updatedAt: 20_000,
          firstPrompt: "<task_description>Port it</task_description>",
        },
        { id: claude.id, family: "claude", cwd: machine.project, updatedAt: 10_000, firstPrompt: "Fix the login" },
      ]
      const there = {
        id: first.id,
        family: "codex",
        cwd: "/srv/café app",
        updatedAt: 30_000,
        firstPrompt: "Use [redacted:api-token]",
      }
      assert.deepStrictEqual(yield* listed(client), [there, ...here])
      assert.deepStrictEqual(yield* listed(client, { cwd: machine.project }), here)
    }),
  )

  it.scoped("is never stale", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const chat = world.chat("Claude Code")
      chat.begin([])
      const { client, machine } = yield* world.start
      const prompts = Effect.map(listed(client), (chats) => chats.map(({ firstPrompt }) => firstPrompt))
      assert.deepStrictEqual(yield* prompts, [])
      chat.append(turn(chat.write, "Fix the login"))
      begun(world, "Codex", "Port it", 1)
      assert.deepStrictEqual(yield* prompts, ["Fix the login", "Port it"])
      machine.disk.rmSync(chat.path)
      assert.deepStrictEqual(yield* prompts, ["Port it"])
    }),
  )

  it.scoped("passes over a file that is no chat, and says why to whoever names it", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const [empty, array, helper] = ["Claude Code", "Claude Code", "Codex"].map((format) => world.chat(format))
      empty.save("")
      array.save(JSON.stringify(turn(array.write, "Fix it")))
      helper.save(
        jsonLines([...helper.write.open({ source: { subagent: "review" } }), ...turn(helper.write, "Review")]),
      )
      const { client } = yield* world.start
      assert.deepStrictEqual(yield* listed(client), [])
      const why = ({ id }) => Effect.map(client.refusal("_acpmux/adopt", { sessionId: id }), ({ message }) => message)
      assert.include(yield* why(empty), `${empty.path} is empty`)
      assert.include(yield* why(array), "does not have a JSON object on each line")
      assert.include(yield* why(helper), "is a subagent's chat")
    }),
  )

  it.scoped("follows CLAUDE_CONFIG_DIR, and a profile's own CODEX_HOME", () =>
    Effect.gen(function* () {
      const work = { ...agent("codex"), env: { CODEX_HOME: "/srv/.codex" } }
      const world = makeWorld({ env: { CLAUDE_CONFIG_DIR: "/other/.claude" }, config: { harnesses: { work } } })
      begun(world, "Claude Code", "Not this one", 3)
      const chats = [
        begun(world, "Claude Code", "A", 2, { home: "/other" }),
        begun(world, "Codex", "B", 1, { home: "/srv" }),
      ]
      const { client } = yield* world.start
      assert.deepStrictEqual(
        (yield* listed(client)).map(({ id }) => id),
        chats.map(({ id }) => id),
      )
      assert.strictEqual((yield* client.call("_acpmux/adopt", { sessionId: chats[1].id })).harness, "work")
    }),
  )
})

describe("adoption", () => {
  it.scoped("happens once, starts no agent, changes no file and outlasts the store", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const { id, path } = begun(world, "Claude Code", "Fix the login", 1)
      const { client, machine, restart } = yield* world.start
      const before = machine.disk.readFileSync(path)
      const adoptions = [id, id.slice(0, 6), id].map((sessionId) => client.call("_acpmux/adopt", { sessionId }))
      for (const { sessionId } of yield* Effect.all(adoptions, { concurrency: 3 })) assert.strictEqual(sessionId, id)
      assert.lengthOf((yield* client.call("_acpmux/sessions", {})).sessions, 1)
      assert.deepStrictEqual(yield* listed(client), [])
      assert.isEmpty(machine.spawned)
      assert.isTrue(machine.disk.readFileSync(path).equals(before))

      machine.disk.rmSync(path)
      const { capsule } = yield* prepare((yield* restart).client, id)
      assert.strictEqual(sectionOf(capsule.text, "current-task"), "Fix the login")
    }),
  )

  it.scoped("refuses a prefix of two chats, and a remote client", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      for (const id of ["abc-1", "abc-2"]) begun(world, "Claude Code", "Fix it", 1, { id })
      const { client, daemon } = yield* world.start
      assert.include((yield* client.refusal("_acpmux/adopt", { sessionId: "abc" })).message, "matches 2 chats")
      const remote = yield* daemon.connect({ origin: "web" })
      for (const method of ["_acpmux/adopt", "_acpmux/outside_sessions", "_acpmux/transcript"]) {
        assert.strictEqual((yield* remote.refusal(method, { sessionId: "abc-1" })).code, -32601)
      }
    }),
  )

  it.scoped("of the newest takes another agent's chat in this folder, by when it was talked to", () =>
    Effect.gen(function* () {
      const world = makeWorld({ config: { harnesses: { codex: agent("codex") } } })
      const older = begun(world, "Claude Code", "Older", 10)
      const newer = begun(world, "Claude Code", "Newer", 20)
      begun(world, "Claude Code", "Elsewhere", 30, { cwd: "/srv" })
      begun(world, "Codex", "The target's own", 40)
      const { client, machine } = yield* world.start
      const newest = client
        .call("_acpmux/adopt_newest", { cwd: machine.project, exceptHarness: "codex" })
        .pipe(Effect.map(({ session, talkedAt }) => [session.sessionId, talkedAt]))
      yield* TestClock.setTime(50_000)
      yield* client.call("_acpmux/adopt", { sessionId: older.id })
      assert.deepStrictEqual(yield* newest, [newer.id, 20_000])
      older.touch(25)
      assert.deepStrictEqual(yield* newest, [older.id, 25_000])
      const none = yield* client.refusal("_acpmux/adopt_newest", { cwd: "/", exceptHarness: "codex" })
      assert.include(none.message, "acpmux ls --all")
    }),
  )
})

describe("a chat that goes on in its own CLI", () => {
  it.scoped("gets a fresh handoff for a new turn, and none for bookkeeping", () =>
    Effect.gen(function* () {
      const world = makeWorld()
      const chat = begun(world, "Claude Code", "Fix the login", 1)
      const { client } = yield* world.start
      const first = yield* prepare(client, chat.id)
      chat.append([{ type: "last-prompt", lastPrompt: "Fix the login" }])
      assert.strictEqual((yield* prepare(client, chat.id)).handoffId, first.handoffId)
      chat.append(turn(chat.write, "Now the logout"))
      const second = yield* prepare(client, chat.id)
      assert.notStrictEqual(second.handoffId, first.handoffId)
      assert.strictEqual(sectionOf(second.capsule.text, "current-task"), "Now the logout")
    }),
  )

  it.scoped("is loaded again before its next prompt here, and only then", () =>
    Effect.gen(function* () {
      const world = makeWorld({ config: { harnesses: { claude: agent("claude", { modes: ["default"] }) } } })
      const { client, machine } = yield* world.start
      const sessionId = yield* client.newChat({ harness: "claude" })
      const chat = world.chat("Claude Code", { id: (yield* client.info(sessionId)).agentSessionId })
      const at = (seconds, records) =>
        records.map((row) => ({ ...row, timestamp: new Date(seconds * 1000).toISOString() }))
      yield* TestClock.setTime(10_000)
      yield* client.say(sessionId, "One")
      chat.begin([...at(10, chat.write.prompt("One")), ...at(11, chat.write.reply("Written late"))])
      yield* TestClock.setTime(20_000)
      yield* client.say(sessionId, "Two")
      assert.lengthOf(machine.spawned, 1)
      const newest = client.call("_acpmux/adopt_newest", { cwd: machine.project, exceptHarness: "beta" })
      assert.strictEqual((yield* newest).talkedAt, 20_000)

      chat.append(at(25, turn(chat.write, "Three, outside")))
      chat.touch(26)
      assert.strictEqual((yield* newest).talkedAt, 26_000)
      yield* TestClock.setTime(30_000)
      yield* client.say(sessionId, "Four")
      assert.deepStrictEqual(
        machine.spawned.map(({ isGone = false }) => isGone),
        [true, false],
      )
    }),
  )
})

describe.each(["Claude Code", "acpmux"])("the transcript of a chat of %s", (format) => {
  const reading = (records) =>
    Effect.gen(function* () {
      const world = makeWorld()
      const { id, write, begin } = world.chat(format)
      begin(records(write))
      const { client } = yield* world.start
      return (window) => client.call("_acpmux/transcript", { sessionId: id, ...window })
    })

  it.scoped("gives every message once, page by page", () =>
    Effect.gen(function* () {
      const numbers = Array.from({ length: 300 }, (_, n) => `${n}`)
      const read = yield* reading((write) => numbers.flatMap((n) => turn(write, `Request ${n} ${"word ".repeat(150)}`)))
      const seen = []
      for (let skip = 0, earlier = 1; earlier > 0;) {
        const page = yield* read({ skip })
        seen.unshift(...page.text.match(/(?<=^User: Request )\d+/gm))
        ;[skip, earlier] = [skip + page.messages, page.earlier]
      }
      assert.deepStrictEqual(seen, numbers)
    }),
  )

  it.scoped("finds words in the middle of a long message, and never a secret", () =>
    Effect.gen(function* () {
      const log = "a line of the log\n".repeat(10_000)
      const read = yield* reading((write) => [
        ...turn(write, `${log}Port 5433 (staging) is closed\n${log}`),
        ...turn(write, "DB_PASSWORD=hunter2hunter2"),
      ])
      assert.include((yield* read({ containing: "5433 (STAGING" })).text, "Port 5433 (staging) is closed")
      assert.strictEqual((yield* read({ containing: "db_password" })).text, "User: DB_PASSWORD=[redacted:password]")
      assert.strictEqual((yield* read({ containing: "=hunter" })).messages, 0)
    }),
  )
})
