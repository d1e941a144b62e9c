import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { agent, settle, setUp, until } from "../layers/daemon.ts"

const setupOf = (client, sessionId) => Effect.map(client.say(sessionId, "!setup"), JSON.parse)
const chatCount = (client) => Effect.map(client.call("_acpmux/status", {}), ({ sessions }) => sessions)

it.scoped("takes settings from the request, the preset, the profile, the family and the daemon, in that order", () =>
  Effect.gen(function* () {
    const { client } = yield* setUp({
      config: {
        permissionPolicy: "deny-all",
        harnesses: { tuned: { ...agent("beta"), policy: "approve-edits", env: { A: "profile", B: "profile" } } },
        defaults: { beta: { policy: "approve-reads" } },
        presets: {
          quick: { harness: "tuned", policy: "approve-all", model: "large", env: { B: "preset", C: "preset" } },
        },
      },
    })
    const preset = { harness: undefined, preset: "quick" }
    const requests = [{ ...preset, policy: "ask" }, preset, { harness: "tuned" }, { harness: "beta" }, {}]
    const chats = yield* Effect.forEach(requests, (request) => Effect.flatMap(client.newChat(request), client.info))
    expect(chats.map(({ enforcement }) => enforcement.policy).join()).toBe(
      "ask,approve-all,approve-edits,approve-reads,deny-all",
    )
    const sessionId = yield* client.newChat({ ...preset, _meta: { acpmux: { env: { C: "session" } } } })
    expect(yield* setupOf(client, sessionId)).toMatchObject({
      model: "large",
      env: { A: "profile", B: "preset", C: "session" },
    })
  }),
)

it.scoped("resolves a family by prefer, and keeps a profile's environment to itself", () =>
  Effect.gen(function* () {
    const harnesses = { one: agent("kin"), two: { ...agent("kin"), env: { KEY: "hush" } } }
    const { client, machine } = yield* setUp({ config: { harnesses } })
    expect((yield* Effect.flip(client.newChat({ harness: "kin" }))).message).toContain("several profiles")
    machine.configure({ harnesses, defaults: { kin: { prefer: ["absent", "two"] } } })
    expect((yield* client.info(yield* client.newChat({ harness: "kin" }))).harness).toBe("two")
    const table = yield* client.call("_acpmux/harnesses", {})
    expect(table.families.kin).toEqual(["one", "two"])
    expect(JSON.stringify(table)).not.toContain("hush")
  }),
)

describe("modes", () => {
  const modes = ["auto", "default", "acceptEdits"]

  it.scoped("are narrowed after every start, unless the person chose one", () =>
    Effect.gen(function* () {
      const { client, restart } = yield* setUp({ config: { harnesses: { claude: agent("claude", { modes }) } } })
      const [plain, chosen] = yield* Effect.replicateEffect(client.newChat({ harness: "claude" }), 2)
      expect((yield* setupOf(client, plain)).mode).toBe("default")
      yield* client.call("session/set_mode", { sessionId: chosen, modeId: "acceptEdits" })
      yield* client.call("session/set_config_option", { sessionId: chosen, configId: "model", value: "large" })
      const next = (yield* restart).client
      expect((yield* setupOf(next, plain)).mode).toBe("default")
      expect(yield* setupOf(next, chosen)).toMatchObject({ mode: "acceptEdits", model: "large" })
    }),
  )

  const withModes = (...offered) => ({ harnesses: { alpha: agent("alpha", { modes: offered }) } })
  const carefulChat = Effect.gen(function* () {
    const { client, restart } = yield* setUp({ config: withModes("bold", "careful") })
    const sessionId = yield* client.newChat()
    yield* client.call("session/set_mode", { sessionId, modeId: "careful" })
    const next = yield* restart
    const setMode = (modeId) => next.client.call("session/set_mode", { sessionId, modeId })
    return { ...next, sessionId, setMode }
  })

  it.scoped("stay as chosen when a mistyped one is refused while the agent is stopped", () =>
    Effect.gen(function* () {
      const { client, sessionId, setMode } = yield* carefulChat
      expect((yield* Effect.flip(setMode("carefull"))).message).toContain("has no mode carefull")
      expect((yield* setupOf(client, sessionId)).mode).toBe("careful")
    }),
  )

  it.scoped("keep a chat from running once its chosen one is gone, until another is set", () =>
    Effect.gen(function* () {
      const { client, machine, sessionId, setMode } = yield* carefulChat
      machine.configure(withModes("bold", "cautious"))
      expect((yield* Effect.flip(setMode("cautios"))).message).toContain("Its modes: bold, cautious")
      expect((yield* Effect.flip(client.prompt(sessionId, "go"))).reason).toBe("agent.mode_unverified")
      yield* setMode("cautious")
      expect((yield* setupOf(client, sessionId)).mode).toBe("cautious")
    }),
  )

  it.scoped("are verified: an agent that stays in a wide one gets no chat", () =>
    Effect.gen(function* () {
      const harnesses = { claude: agent("claude", { modes, stuckMode: true }) }
      const { client, machine } = yield* setUp({ config: { harnesses } })
      expect((yield* Effect.flip(client.newChat({ harness: "claude" }))).reason).toBe("agent.mode_unverified")
      expect([yield* chatCount(client), machine.spawned[0].isGone]).toEqual([0, true])
    }),
  )
})

describe("an idle agent", () => {
  for (const quirks of [{}, { loadOnly: true }]) {
    it.scoped(`is stopped, and comes back by ${quirks.loadOnly ? "load" : "resume"} with its history`, () =>
      Effect.gen(function* () {
        const config = { agents: { idleSeconds: 60 }, harnesses: { alpha: agent("alpha", quirks) } }
        const { client, machine } = yield* setUp({ config })
        const sessionId = yield* client.newChat()
        yield* client.prompt(sessionId, "first")
        yield* TestClock.adjust("59 seconds")
        expect(machine.spawned[0].isGone).toBeUndefined()
        yield* TestClock.adjust("2 seconds")
        yield* until(() => Effect.map(client.info(sessionId), ({ status }) => status === "idle"))
        expect(machine.spawned[0].isGone).toBe(true)
        expect(yield* client.say(sessionId, "!recall")).toBe('["first"]')
        expect(yield* client.events(sessionId, "user_message_chunk")).toEqual([])
      }),
    )
  }

  it.scoped("is not one that waits for an answer", () =>
    Effect.gen(function* () {
      const { client, machine } = yield* setUp({ config: { agents: { idleSeconds: 60 } } })
      const sessionId = yield* client.newChat()
      yield* client.begin(sessionId, "!ask edit Write")
      yield* client.pending(sessionId)
      yield* TestClock.adjust("1 day")
      yield* settle
      expect([(yield* client.info(sessionId)).status, machine.spawned[0].isGone]).toEqual(["waiting", undefined])
    }),
  )
})

it.scoped("primes a fresh agent from the history when its own session is gone, once, and says so", () =>
  Effect.gen(function* () {
    const { client, machine, restart } = yield* setUp()
    const sessionId = yield* client.newChat()
    yield* client.prompt(sessionId, "Use port 8123")
    machine.agentsForget = true
    const next = (yield* restart).client
    yield* next.prompt(sessionId, "second")
    yield* next.prompt(sessionId, "third")
    expect(machine.heard.slice(1)).toEqual([expect.stringMatching(/Use port 8123.*second$/s), "third"])
    expect(yield* next.events(sessionId, "resume_failed")).toHaveLength(1)
  }),
)

it.scoped("stops every agent at shutdown", () =>
  Effect.gen(function* () {
    const { client, daemon, machine } = yield* setUp()
    yield* client.newChat()
    yield* client.begin(yield* client.newChat(), "!hang")
    yield* daemon.stop
    expect(machine.spawned.map(({ isGone }) => isGone)).toEqual([true, true])
  }),
)

describe("a faulty agent", () => {
  const harnesses = {
    mute: agent("mute", { mute: true }),
    claude: agent("claude", { loggedOut: true }),
    codex: { argv: ["codex-acp"] },
  }

  for (const [harness, reason, advice] of [
    ["claude", "agent.auth_required", "claude-agent-acp --cli auth login"],
    ["codex", "agent.not_installed", "npm install -g @agentclientprotocol/codex-acp"],
    ["gemini", "harness.unavailable", "npm install -g @google/gemini-cli"],
  ]) {
    it.scoped(`gets the command that mends ${reason}`, () =>
      Effect.gen(function* () {
        const { client } = yield* setUp({ config: { harnesses } })
        const error = yield* Effect.flip(client.newChat({ harness }))
        expect([error.reason, error.message]).toEqual([reason, expect.stringContaining(advice)])
        expect(yield* chatCount(client)).toBe(0)
      }),
    )
  }

  it.scoped("that hangs at start is ended, and delays no other chat", () =>
    Effect.gen(function* () {
      const { client, machine } = yield* setUp({ config: { harnesses, agents: { startSeconds: 5 } } })
      const starting = yield* Effect.fork(Effect.flip(client.newChat({ harness: "mute" })))
      yield* until(() => machine.spawned.length === 1)
      expect(yield* client.say(yield* client.newChat(), "!say fine")).toBe("fine")
      yield* TestClock.adjust("5 seconds")
      expect((yield* Fiber.join(starting)).reason).toBe("agent.start_timeout")
      expect(machine.spawned[0].isGone).toBe(true)
    }),
  )

  it.scoped("that crashes fails its turn, keeps what it said, and is started again", () =>
    Effect.gen(function* () {
      const { client } = yield* setUp()
      const sessionId = yield* client.newChat()
      expect((yield* Effect.flip(client.prompt(sessionId, "!say Half\n!crash"))).reason).toBe("agent.exited")
      expect(yield* client.info(sessionId)).toMatchObject({ preview: "Half", lastTurn: { status: "failed" } })
      expect(yield* client.say(sessionId, "!say Back")).toBe("Back")
    }),
  )

  it.scoped("that prints junk has it recorded, and its turn goes on", () =>
    Effect.gen(function* () {
      const { client } = yield* setUp()
      const sessionId = yield* client.newChat()
      expect(yield* client.say(sessionId, "!junk Loading...\n!junk [1]\n!say Fine")).toBe("Fine")
      expect((yield* client.events(sessionId, "stderr")).map(({ msg }) => msg.text)).toEqual(["Loading...", "[1]"])
    }),
  )
})

describe("a broken config.json", () => {
  const cases = [
    ['{"permissionPolicy": "sometimes"}', "permissionPolicy: must be one of"],
    ['{"permisionPolicy": "deny-all"}', "permisionPolicy"],
    ['{"harnesses": {"alpha": {"argv": "alpha --acp"}}}', "harnesses.alpha.argv"],
    ['{"agents": {"idleSeconds": "60"}}', "agents.idleSeconds"],
    ['{"harnesses": {', "JSON"],
  ]
  for (const [text, named] of cases) {
    it.scoped(`names ${named}, loses no chat, and needs no restart once mended`, () =>
      Effect.gen(function* () {
        const { client: first, machine, restart } = yield* setUp()
        const sessionId = yield* first.newChat()
        machine.write(`${machine.home}/config.json`, text)
        const { client } = yield* restart
        const error = yield* Effect.flip(client.prompt(sessionId, "hello"))
        expect([error.reason, error.message]).toEqual(["config.invalid", expect.stringContaining(named)])
        expect(yield* chatCount(client)).toBe(1)
        machine.configure({})
        expect(yield* client.say(sessionId, "!say Fine")).toBe("Fine")
      }),
    )
  }
})
