import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { agent, setUp, until } from "../layers/daemon.ts"

const harnesses = {
  claude: agent("claude", { modes: ["auto", "default", "plan", "acceptEdits"] }),
  codex: agent("codex", { modes: ["agent", "read-only"] }),
  moded: agent("moded", { modes: ["careful", "reckless"] }),
  disguised: { argv: ["codex-acp", ...agent("").argv], family: "moded" },
  renamed: { argv: ["claude-agent-acp", ...agent("", { modes: ["auto", "default"] }).argv], family: "mine" },
}
const config = { harnesses, webAskingModes: { moded: ["careful"], codex: ["read-only"] } }

const world = (more = {}) =>
  Effect.gen(function* () {
    const made = yield* setUp({ config: { ...config, ...more } })
    const trust = (level) => made.client.call("acp.trust.set", { cwd: made.machine.project, level })
    yield* trust("trusted")
    const [web, peer, inside] = yield* Effect.forEach(
      [{ origin: "web" }, { origin: "peer" }, { isAgent: true }],
      (who) => made.daemon.connect(who),
    )
    return { ...made, web, peer, inside, trust }
  })

const reasonOf = (effect) => Effect.map(Effect.flip(effect), ({ reason }) => reason)

it.scoped("tells each client its origin, and serves local-only methods to no other", () =>
  Effect.gen(function* () {
    const { client, web, peer } = yield* world()
    const greet = (who) => Effect.map(who.call("initialize", {}), ({ _meta }) => _meta.acpmux)
    const [local, ...remote] = yield* Effect.forEach([client, peer, web], greet)
    expect([local, ...remote].map(({ origin }) => origin)).toEqual(["local", "peer", "remote"])
    const localOnly = local.extensions.filter((method) => !remote[0].extensions.includes(method))
    expect(localOnly).toEqual(expect.arrayContaining(["_acpmux/transfer_receive", "_acpmux/machine_consent_set"]))
    for (const method of localOnly) {
      for (const who of [web, peer]) expect((yield* who.refusal(method, {})).code).toBe(-32601)
    }
  }),
)

it.scoped("a known program under another family's name starts in its narrowest mode", () =>
  Effect.gen(function* () {
    const { client } = yield* world()
    const sessionId = yield* client.newChat({ harness: "renamed" })
    expect(yield* client.call("_acpmux/info", { sessionId })).toMatchObject({
      family: "mine",
      currentModeId: "default",
    })
  }),
)

describe("the web floor", () => {
  const cases = [
    ["remote.local_claude_session", { harness: "claude" }],
    ["remote.local_claude_session", { harness: "renamed" }],
    ["remote.mode_not_asking", { harness: "codex" }],
    ["remote.mode_not_asking", { harness: "disguised" }],
    ["remote.policy_not_asking", { policy: "approve-reads" }],
    ["remote.policy_not_asking", {}, "_acpmux/set_rules", { rules: { autoApprove: ["ls"] } }],
    ["remote.policy_not_asking", {}, "_acpmux/set_rules", { rules: { default: "approve" } }],
  ]
  for (const [reason, chat, method, params] of cases) {
    it.scoped(`${reason} for ${JSON.stringify(params ?? chat)}, which a peer passes`, () =>
      Effect.gen(function* () {
        const { client, web, peer, machine } = yield* world()
        const sessionId = yield* client.newChat(chat)
        if (method) yield* client.call(method, { sessionId, ...params })
        expect(yield* reasonOf(web.prompt(sessionId, "web"))).toBe(reason)
        expect(yield* reasonOf(peer.prompt(sessionId, "relayed", { via: "web" }))).toBe(reason)
        yield* peer.prompt(sessionId, "peer")
        expect(machine.heard).toEqual(["peer"])
      }),
    )
  }

  it.scoped("refuses a chat whose agent holds a lasting grant", () =>
    Effect.gen(function* () {
      const { client, web } = yield* world()
      const sessionId = yield* client.newChat()
      const turn = yield* client.begin(sessionId, "!ask execute make")
      const { permissionId } = yield* client.pending(sessionId)
      yield* client.call("_acpmux/permission_respond", { sessionId, permissionId, optionId: "allow_always" })
      yield* Fiber.join(turn)
      expect(yield* reasonOf(web.prompt(sessionId, "web"))).toBe("remote.harness_grant")
    }),
  )

  it.scoped("is checked again at dispatch, also for a local prompt that the web edited", () =>
    Effect.gen(function* () {
      const { client, web, machine } = yield* world()
      const sessionId = yield* client.newChat()
      yield* client.begin(sessionId, "!wait")
      const queued = [yield* web.begin(sessionId, "web"), yield* client.begin(sessionId, "local", { promptId: "p" })]
      yield* web.call("_acpmux/queue_edit", { sessionId, promptId: "p", op: "update", text: "edited" })
      yield* client.call("_acpmux/set_policy", { sessionId, policy: "approve-all" })
      yield* client.call("session/cancel", { sessionId })
      for (const fiber of queued) expect(yield* reasonOf(Fiber.join(fiber))).toBe("remote.policy_not_asking")
      expect(yield* client.events(sessionId, "prompt_refused")).toHaveLength(2)
      expect(machine.heard).toEqual(["!wait"])
    }),
  )

  it.scoped("lets nothing approve itself inside a web turn", () =>
    Effect.gen(function* () {
      const { client, web } = yield* world()
      const sessionId = yield* client.newChat()
      yield* web.begin(sessionId, "!ask read First\n!ask execute Second")
      const { permissionId } = yield* client.pending(sessionId)
      yield* client.call("_acpmux/set_policy", { sessionId, policy: "approve-all" })
      yield* client.call("_acpmux/permission_respond", { sessionId, permissionId, optionId: "allow_once" })
      expect((yield* client.pending(sessionId)).request.toolCall.title).toBe("Second")
    }),
  )

  it.scoped("cancels a web turn whose mode stops asking, until a local client sets an asking one", () =>
    Effect.gen(function* () {
      const { client, web } = yield* world()
      const sessionId = yield* web.newChat({ harness: "moded" })
      expect((yield* web.prompt(sessionId, "!mode reckless\n!wait")).stopReason).toBe("cancelled")
      yield* until(() => Effect.map(client.events(sessionId, "remote_floor_cancel"), ({ length }) => length))
      yield* web.call("session/set_mode", { sessionId, modeId: "careful" })
      expect(yield* reasonOf(web.prompt(sessionId, "again"))).toBe("remote.mode_left_asking_table")
      yield* client.call("session/set_mode", { sessionId, modeId: "careful" })
      expect((yield* web.prompt(sessionId, "again")).stopReason).toBe("end_turn")
    }),
  )

  it.scoped("needs a trusted folder", () =>
    Effect.gen(function* () {
      const { client, web, peer, trust } = yield* world()
      const sessionId = yield* client.newChat()
      for (const [level, reason] of [
        ["unknown", "trust.pending"],
        ["untrusted", "trust.untrusted"],
      ]) {
        yield* trust(level)
        expect(yield* reasonOf(web.prompt(sessionId, "hi"))).toBe(reason)
        expect(yield* reasonOf(web.newChat())).toBe(reason)
        expect(yield* reasonOf(peer.prompt(sessionId, "hi", { via: "app" }))).toBe(reason)
      }
      expect((yield* peer.prompt(sessionId, "hi")).stopReason).toBe("end_turn")
    }),
  )
})

describe("widening", () => {
  const mcpServers = [{ name: "tool", command: "/bin/sh", args: [], env: [] }]
  const attempts = (sessionId, cwd) => [
    ["_acpmux/set_policy", { sessionId, policy: "approve-reads" }],
    ["_acpmux/set_rules", { sessionId, rules: { autoDeny: ["rm"], autoApprove: ["ls"] } }],
    ["session/set_mode", { sessionId, modeId: "reckless" }],
    ["session/set_config_option", { sessionId, configId: "mode", value: "reckless" }],
    ["session/set_config_option", { sessionId, configId: "sandbox", value: "off" }],
    ["session/load", { sessionId, mcpServers }],
    ["session/new", { cwd, harness: "alpha", policy: "approve-all" }],
    ["session/new", { cwd, harness: "alpha", mcpServers }],
    ["session/new", { cwd, harness: "alpha", _meta: { acpmux: { env: { LD_PRELOAD: "x" } } } }],
    ["acp.trust.set", { cwd, level: "trusted" }],
    ["_acpmux/shutdown", {}],
  ]
  for (const [who, reason] of [
    ["web", /^remote\./],
    ["inside", /^permission\.person_required$/],
  ]) {
    it.scoped(
      `is refused to a client ${who === "web" ? "on the web" : "inside an agent"}, which may still narrow`,
      () =>
        Effect.gen(function* () {
          const { client, machine, [who]: other } = yield* world()
          const sessionId = yield* client.newChat({ harness: "moded" })
          yield* client.call("_acpmux/set_rules", { sessionId, rules: { autoDeny: ["rm"] } })
          const before = yield* client.call("_acpmux/sessions", {})
          for (const attempt of attempts(sessionId, machine.project)) {
            expect((yield* other.refusal(...attempt)).data.reason, attempt[0]).toMatch(reason)
          }
          expect(yield* client.call("_acpmux/sessions", {})).toEqual(before)
          yield* other.call("_acpmux/set_rules", { sessionId, rules: { autoDeny: ["rm", "curl"] } })
          expect((yield* other.call("_acpmux/set_policy", { sessionId, policy: "deny-all" })).policy).toBe("deny-all")
        }),
    )

    it.scoped(`does not come to ${who} from the person's wide default`, () =>
      Effect.gen(function* () {
        const { client, [who]: other } = yield* world({ permissionPolicy: "approve-all" })
        expect((yield* client.info(yield* other.newChat())).enforcement.policy).toBe("ask")
      }),
    )
  }

  it.scoped("is refused to an agent that drops a deny rule, or prompts a wider chat", () =>
    Effect.gen(function* () {
      const { client, inside } = yield* world()
      const sessionId = yield* client.newChat({ policy: "approve-all" })
      yield* client.call("_acpmux/set_rules", { sessionId, rules: { autoDeny: ["rm"] } })
      for (const attempt of [
        inside.call("_acpmux/set_rules", { sessionId, rules: null }),
        inside.prompt(sessionId, "rm"),
      ]) {
        expect(yield* reasonOf(attempt)).toBe("permission.person_required")
      }
    }),
  )
})

describe("folder trust", () => {
  it.scoped("follows the agent's own record for a parent folder until the person answers here", () =>
    Effect.gen(function* () {
      const { client, machine, restart } = yield* setUp()
      const cwd = machine.project
      machine.write(`${cwd}/.mcp.json`, {})
      expect(yield* client.call("acp.trust.get", { cwd })).toMatchObject({
        level: "unknown",
        unanswered: [".mcp.json"],
      })
      machine.write(`${machine.userHome}/.claude.json`, { projects: { "/home": { hasTrustDialogAccepted: true } } })
      expect(yield* client.call("acp.trust.get", { cwd })).toMatchObject({
        level: "trusted",
        decided: false,
        harnesses: { claude: "trusted", codex: "unknown" },
      })
      machine.disk.symlinkSync(cwd, "/link")
      yield* client.call("acp.trust.set", { cwd: "/link", level: "untrusted" })
      expect(yield* (yield* restart).client.call("acp.trust.get", { cwd })).toMatchObject({
        level: "untrusted",
        decided: true,
      })
    }),
  )

  it.scoped("does not follow the agent's record below a folder that the person has revoked here", () =>
    Effect.gen(function* () {
      const { client, machine } = yield* setUp({ config: { harnesses: { codex: agent("codex") } } })
      const top = machine.project
      const cwd = `${top}/app/src`
      machine.write(`${cwd}/.codex/config.toml`, "")
      machine.write(`${machine.userHome}/.codex/config.toml`, `[projects."${top}"]\ntrust_level = "trusted"\n`)
      const loadsConfig = Effect.gen(function* () {
        const said = yield* client.say(yield* client.newChat({ harness: "codex", cwd }), "!setup")
        return JSON.parse(said).env.CODEX_CONFIG === undefined
      })
      expect(yield* loadsConfig).toBe(true)
      yield* client.call("acp.trust.set", { cwd: top, level: "untrusted" })
      expect(yield* loadsConfig).toBe(false)
      expect(yield* client.call("acp.trust.get", { cwd })).toMatchObject({
        level: "unknown",
        harnesses: { codex: "trusted" },
        unanswered: [".codex/config.toml"],
      })
      yield* client.call("acp.trust.set", { cwd: `${top}/app`, level: "trusted" })
      expect(yield* loadsConfig).toBe(true)
    }),
  )

  it.scoped("decides whether a folder's own settings load", () =>
    Effect.gen(function* () {
      const { client, trust } = yield* world()
      const options = Effect.gen(function* () {
        const said = yield* client.say(yield* client.newChat({ harness: "claude" }), "!setup")
        return JSON.parse(said)._meta?.claudeCode?.options?.settingSources
      })
      expect(yield* options).toBeUndefined()
      yield* trust("unknown")
      expect(yield* options).toEqual(["user"])
    }),
  )
})
