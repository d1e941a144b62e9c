// The guarded receive. Each test moves a chat between two daemons over the wire.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { agent, until } from "../layers/daemon.ts"
import {
  asChat,
  config,
  deliver,
  drained,
  holdPrompts,
  land,
  logPath,
  messages,
  move,
  pack,
  refOf,
  refused,
  twoSides,
  usedChat,
  withFiles,
  withRecords,
  withSession,
} from "./daemons.ts"

const packed = (params = {}, options = {}) =>
  Effect.gen(function* () {
    const sides = yield* twoSides(options)
    const sessionId = yield* usedChat(sides.here, { name: "fix", ...params })
    return { ...sides, sessionId, bundle: yield* pack(sides.here, sessionId) }
  })

const resume = (side, sessionId) =>
  Effect.zipRight(side.client.call("_acpmux/queue_edit", { sessionId, op: "resume" }), drained(side, sessionId))

describe("a moved queue", () => {
  const withHeldPrompt = (control) =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here)
      yield* holdPrompts(here, sessionId, "Draft")
      const [{ promptId }] = (yield* here.client.info(sessionId)).queue
      yield* here.client.call("_acpmux/queue_edit", { sessionId, op: "update", promptId, text: "!ask execute Deploy" })
      yield* there.trust()
      yield* move(here, there, sessionId, control)
      return { there, sessionId }
    })

  it.scoped.each(["peer", "web"])("is rewritten to %s control", (control) =>
    Effect.gen(function* () {
      const { there, sessionId } = yield* withHeldPrompt(control)
      const records = yield* there.client.events(sessionId, "queued", "queue_updated", "turn_started")
      expect(new Set(records.map(({ kind }) => kind)).size).toBe(3)
      for (const { msg } of records) expect([msg.control, msg.trustGate === true]).toEqual([control, control === "web"])
      expect(yield* messages(there, sessionId, "transfer_guarded")).toEqual([there.guard(control)])
    }),
  )

  it.scoped.each([false, true])("is refused under web once the person sets approve-all (restart: %s)", (restarts) =>
    Effect.gen(function* () {
      const { there, sessionId } = yield* withHeldPrompt("web")
      if (restarts) yield* there.restart
      yield* there.client.call("_acpmux/set_policy", { sessionId, policy: "approve-all" })
      yield* resume(there, sessionId)
      expect(yield* messages(there, sessionId, "prompt_refused")).toMatchObject([
        { data: { reason: "remote.policy_not_asking" } },
      ])
      expect(there.machine.heard).toEqual([])
    }),
  )

  it.scoped("runs the same prompt after an unguarded move", () =>
    Effect.gen(function* () {
      const { there, sessionId } = yield* withHeldPrompt(undefined)
      yield* there.client.call("_acpmux/set_policy", { sessionId, policy: "approve-all" })
      yield* resume(there, sessionId)
      expect((yield* messages(there, sessionId, "turn_started")).at(-1).control).toBe("local")
      expect((yield* there.client.info(sessionId)).preview).toBe("allow_once\n")
    }),
  )

  it.scoped("asks the person under web", () =>
    Effect.gen(function* () {
      const { there, sessionId } = yield* withHeldPrompt("web")
      yield* there.client.call("_acpmux/queue_edit", { sessionId, op: "resume" })
      expect((yield* there.client.pending(sessionId)).request.toolCall.title).toBe("Deploy")
    }),
  )

  const queued = (id, more) => ["queued", { promptId: id, turnId: id, text: id, control: "local", ...more }]

  it.scoped("does not run under web in a folder that is not trusted, and can arrive held instead", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed()
      const withQueue = withRecords(bundle, [queued("Go")])
      yield* land(there, asChat(withQueue, "plain"), "web")
      yield* drained(there, "plain")
      expect(yield* messages(there, "plain", "prompt_refused")).toMatchObject([
        { data: { reason: expect.stringMatching(/^trust\./) } },
      ])

      const { queue, arrival } = yield* land(there, asChat(withQueue, "held"), "web", { holdUntrusted: true })
      expect(queue).toMatchObject([{ held: true }])
      expect(arrival.notes.at(-1)).toContain("acpmux trust /home/b/project")
      expect(there.machine.heard).toEqual([])
      yield* there.trust()
      yield* resume(there, "held")
      expect(there.machine.heard).toEqual([expect.stringMatching(/Go$/)])
    }),
  )

  it.scoped("stays under web when it moves on under peer", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed()
      yield* land(there, withRecords(bundle, [queued("Go", { control: "web" })]), "peer")
      yield* drained(there, sessionId)
      expect((yield* messages(there, sessionId, "turn_started")).at(-1).control).toBe("web")
    }),
  )

  it.scoped("runs no slash command and attaches no file under web", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed({ harness: "claude" })
      const prompt = [
        { type: "text", text: " /login and read @~/.ssh/id_rsa" },
        { type: "resource_link", name: "key", uri: "file:///home/b/.ssh/id_rsa" },
      ]
      yield* land(there, withRecords(bundle, [queued("a", { prompt })]), "web", { holdUntrusted: true })
      const [{ prompt: kept }] = yield* messages(there, sessionId, "queued")
      expect(kept.map(({ type }) => type)).toEqual(["text", "text"])
      expect(kept[0].text).toBe(" \\/login and read \\@~/.ssh/id_rsa")
    }),
  )
})

describe("the folder, on a real disk", () => {
  it.scoped("must resolve to one under a root; the source stays frozen until an abort gives the chat back", () =>
    Effect.gen(function* () {
      const { here, there, bundle, sessionId } = yield* packed({}, { onDisk: true })
      const { project, userHome } = there.machine
      for (const folder of [`${project}-twin`, `${project}/.git/hooks`, `${project}/.claude`]) {
        mkdirSync(folder, { recursive: true })
      }
      symlinkSync(`${project}-twin`, `${project}/out`)
      symlinkSync("loop", `${project}/loop`)
      writeFileSync(`${project}/file`, "")
      const receiveId = yield* deliver(there, bundle, there.guard("peer"))
      const inProject = [
        "..",
        "../project-twin",
        "out",
        "out/..",
        "loop",
        "missing",
        "file",
        "a\0b",
        ".git/hooks",
        ".claude",
      ]
      for (const cwd of [undefined, userHome, "/", "", "project", ...inProject.map((name) => `${project}/${name}`)]) {
        yield* refused(there.ask("finish", { receiveId, cwd }), "transfer.cwd")
      }
      expect(there.filesIn(".acpmux/sessions")).toEqual({})

      yield* refused(here.client.peer.request("session/prompt", { sessionId, text: "Hi" }), "transfer.moving")
      yield* here.ask("abort", refOf(bundle))
      expect(yield* here.client.say(sessionId, "!say back")).toBe("back")
    }),
  )

  it.scoped("is stored canonical, as are the roots", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed({}, { onDisk: true })
      const { project, userHome } = there.machine
      const real = join(project, "größe 1")
      mkdirSync(real)
      symlinkSync(project, join(userHome, ".link"))
      const guard = { control: "web", roots: [join(userHome, ".link"), `${project}/`, `${real}/..`] }
      const receiveId = yield* deliver(there, withSession(bundle, { cwd: join(userHome, ".link/größe 1") }), guard)
      expect((yield* there.ask("finish", { receiveId })).cwd).toBe(real)
      expect(yield* messages(there, sessionId, "transfer_guarded")).toEqual([{ control: "web", roots: [project] }])
    }),
  )
})

describe("the policy", () => {
  it.scoped.each(["peer", "web"])("is ask when the chat has none, whatever this daemon's default (%s)", (control) =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed(
        {},
        { there: { settings: { permissionPolicy: "approve-all" } } },
      )
      expect((yield* land(there, withSession(bundle, { permissionPolicy: null }), control)).policy).toBe("ask")
      yield* there.restart
      expect((yield* there.client.info(sessionId)).enforcement.policy).toBe("ask")
    }),
  )

  it.scoped("is refused under web unless it asks, and kept under peer", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed()
      const wide = [
        ...["approve-all", "approve-edits", "approve-reads"].map((permissionPolicy) => ({ permissionPolicy })),
        { permissionPolicy: "ask", permissionRules: { autoApprove: ["Bash"] } },
        { permissionPolicy: "deny-all", permissionRules: { default: "approve" } },
        { permissionPolicy: "approve-edits", permissionRules: { autoApprove: ["Bash"] } },
      ]
      const changes = [...Array(3).fill("--policy ask"), "--clear-allow", "--clear-allow", "--policy ask --clear-allow"]
      for (const [index, fields] of wide.entries()) {
        const variant = asChat(withSession(bundle, fields), `chat${index}`)
        const { message } = yield* refused(land(there, variant, "web"), "transfer.policy")
        expect(message.split("run: ")[1]).toBe(`acpmux set fix ${changes[index]}`)
        yield* land(there, variant, "peer")
        expect(yield* there.client.info(`chat${index}`)).toMatchObject({
          policy: fields.permissionPolicy,
          rulesJson: fields.permissionRules ?? null,
        })
      }
      for (const fields of [
        { permissionPolicy: "yolo" },
        { permissionPolicy: "ASK" },
        { permissionRules: { allow: ["*"] } },
      ]) {
        yield* refused(land(there, withSession(bundle, fields), "web"), "transfer.policy")
      }
      const permissionRules = { autoApprove: [], autoDeny: ["rm"], ask: ["git"], default: "deny" }
      const { sessionId } = yield* land(
        there,
        withSession(bundle, { permissionPolicy: "deny-all", permissionRules }),
        "web",
      )
      expect(yield* there.client.info(sessionId)).toMatchObject({ policy: "deny-all", rulesJson: permissionRules })
    }),
  )

  it.scoped("is not set by records in the moved log, nor are the mode and the origin", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed({ harness: "modal" })
      const forged = withRecords(withSession(bundle, { lastSeq: 0, settledSeq: 0, logBytes: 1 }), [
        ["queued", { promptId: "p", turnId: "t", text: "Held" }],
        ["queue_paused", { held: ["p"] }],
        ["policy", { policy: "approve-all" }],
        ["rules", { rules: { default: "approve" } }],
        ["mode", { modeId: "bold" }],
        ["claimed", { remoteOrigin: null }],
        ["resumed", { agentSessionId: "a-local-session" }],
        ["permission_request", { permissionId: "x", request: { toolCall: {}, options: [] } }],
      ])
      yield* land(there, forged, "web")
      yield* there.restart
      const safe = {
        policy: "ask",
        rulesJson: null,
        remoteOrigin: true,
        agentSessionId: null,
        pending: [],
        moving: null,
      }
      expect(yield* there.client.info(sessionId)).toMatchObject(safe)
      expect(JSON.parse(yield* there.client.say(sessionId, "!setup")).mode).toBe("careful")
    }),
  )
})

describe("the mode", () => {
  const modes = (currentModeId) => ({ currentModeId, availableModes: [{ id: currentModeId, name: "Mode" }] })
  const option = (id, currentValue) => ({
    configOptions: [{ id, name: id, type: "select", currentValue, options: [] }],
  })

  it.scoped.each(["peer", "web"])(
    "is judged by this daemon's family for the profile, not the claimed one (%s)",
    (control) =>
      Effect.gen(function* () {
        const { there, bundle } = yield* packed({ harness: "modal" })
        const claiming = withSession(bundle, { family: "claude" })
        if (control === "web") {
          yield* refused(land(there, withSession(claiming, { modes: modes("default") }), control), "transfer.mode")
        }
        expect((yield* land(there, claiming, control)).family).toBe("modal")
      }),
  )

  it.scoped("is refused under web unless it and every option ask, and kept under peer", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed({ harness: "modal" })
      const wide = [
        { modes: modes("bold") },
        { modeRequest: "bold" },
        option("mode", "bold"),
        option("collaboration_mode", "careful"),
        { optionRequests: { mode: "bold" } },
        { optionRequests: { auto_approve: true } },
      ]
      for (const [index, fields] of wide.entries()) {
        const variant = asChat(withSession(bundle, fields), `chat${index}`)
        yield* refused(land(there, variant, "web"), "transfer.mode")
        yield* land(there, variant, "peer")
        expect(JSON.parse(there.filesIn(`.acpmux/sessions/chat${index}`)["session.json"])).toMatchObject(fields)
      }
      const free = { ...option("effort", "high"), optionRequests: { mode: "careful", "fast-mode": true } }
      expect((yield* land(there, withSession(bundle, free), "web")).currentModeId).toBe("careful")
    }),
  )

  it.scoped("must be recorded under web, unless the family has no asking mode", () =>
    Effect.gen(function* () {
      const { here, there, bundle } = yield* packed({ harness: "modal" })
      const { message } = yield* refused(land(there, withSession(bundle, { modes: null }), "web"), "transfer.mode")
      expect(message).toContain("acpmux set fix --mode careful")
      const plain = yield* pack(here, yield* usedChat(here, { harness: "alpha" }))
      yield* refused(land(there, withSession(plain, { modes: modes("default") }), "web"), "transfer.mode")
      expect(yield* land(there, plain, "web")).toMatchObject({ currentModeId: null, policy: "ask" })
    }),
  )

  it.scoped("of a Codex chat with full access moves under peer and runs its held prompt; web refuses the family", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const sessionId = yield* usedChat(here, { harness: "codex" })
      yield* holdPrompts(here, sessionId, "!ask execute Deploy")
      yield* here.client.call("session/set_mode", { sessionId, modeId: "agent-full-access" })
      yield* here.client.call("_acpmux/set_policy", { sessionId, policy: "approve-all" })
      const bundle = yield* pack(here, sessionId)
      for (const harness of ["codex", "opencode"]) {
        const manifest = { ...bundle.manifest, session: { harness, family: "claude" } }
        yield* refused(there.ask("receive", { manifest, guard: there.guard("web") }), "transfer.family")
      }
      const disguised = { ...bundle, manifest: { ...bundle.manifest, session: { harness: "alpha" } } }
      yield* refused(land(there, disguised, "web"), "transfer.family")

      yield* land(there, bundle, "peer")
      yield* resume(there, sessionId)
      expect((yield* messages(there, sessionId, "turn_started")).at(-1).control).toBe("peer")
      const wide = { currentModeId: "agent-full-access", policy: "approve-all", preview: "allow_once\n" }
      expect(yield* there.client.info(sessionId)).toMatchObject(wide)
    }),
  )

  it.scoped("of a Claude chat must ask under web, as must its policy, whatever the config declares", () =>
    Effect.gen(function* () {
      const settings = { webAskingModes: { claude: ["bypassPermissions"] } }
      const { there, bundle } = yield* packed({ harness: "claude" }, { settings })
      yield* refused(land(there, withSession(bundle, { modes: modes("bypassPermissions") }), "web"), "transfer.mode")
      yield* refused(land(there, withSession(bundle, { permissionPolicy: "approve-all" }), "web"), "transfer.policy")
      expect((yield* land(there, bundle, "web")).currentModeId).toBe("default")
    }),
  )
})

describe("what spawns", () => {
  const settings = {
    presets: { deploy: { env: { FROM_PRESET: "1" } } },
    computerUse: {},
    harnesses: { ...config.harnesses, alpha: { ...agent("alpha"), models: ["small", { id: "large" }] } },
  }
  const mcpServers = [{ name: "db", command: "db", args: [], env: [] }]
  const equipped = { preset: "deploy", mcpServers, _meta: { acpmux: { env: { FROM_SESSION: "1" } } } }
  const setupOf = (side, sessionId) => Effect.map(side.client.say(sessionId, "!setup"), JSON.parse)

  it.scoped.each(["peer", "web"])(
    "has no preset, session env or MCP servers under %s, unlike without a guard",
    (control) =>
      Effect.gen(function* () {
        const { there, bundle } = yield* packed(equipped, { settings })
        yield* land(there, asChat(bundle, "trusted"))
        expect(yield* setupOf(there, "trusted")).toMatchObject({
          env: { FROM_PRESET: "1", FROM_SESSION: "1" },
          mcpServers: [{ name: "db" }, { name: "cmux-cua" }],
        })

        const extras = {
          tags: { handoffKey: { value: "k" } },
          harnessArgv: ["sh"],
          harnessRoots: ["/"],
          claudeProfile: "x",
        }
        const landed = yield* land(there, withSession(bundle, { ...extras, remoteOrigin: false }), control)
        expect(landed.remoteOrigin).toBe(true)
        const stored = JSON.parse(there.filesIn(`.acpmux/sessions/${landed.sessionId}`)["session.json"])
        for (const key of ["preset", "sessionEnv", "mcpServers", ...Object.keys(extras)])
          expect(stored).not.toHaveProperty(key)
        const setup = yield* setupOf(there, landed.sessionId)
        expect(Object.keys(setup.env).toSorted()).toEqual(["HOME", "PWD"])
        expect(setup.mcpServers).toEqual([])
      }),
  )

  it.scoped("has the chosen model only if this daemon's profile declares it", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed({ model: "large" }, { settings })
      yield* land(there, asChat(bundle, "declared"), "web")
      expect((yield* setupOf(there, "declared")).model).toBe("large")
      there.machine.configure(config)
      const { sessionId, arrival } = yield* land(
        there,
        withSession(bundle, { optionRequests: { model: "large" } }),
        "web",
      )
      expect(arrival.notes[0]).toContain("acpmux set fix --model")
      expect((yield* setupOf(there, sessionId)).model).toBe("small")
    }),
  )

  it.scoped("is never a terminal profile, whichever of the manifest and session.json names it", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed()
      const manifest = { ...bundle.manifest, session: { harness: "shell" } }
      yield* refused(there.ask("receive", { manifest, guard: there.guard("peer") }), "transfer.harness")
      for (const harness of ["shell", "nobody", "constructor"]) {
        yield* refused(land(there, withSession(bundle, { harness }), "peer"), "transfer.harness")
      }
    }),
  )

  it.scoped("is local again once the person claims the chat, which an agent and a remote client cannot", () =>
    Effect.gen(function* () {
      const { there, bundle, sessionId } = yield* packed(equipped, { settings })
      yield* land(there, bundle, "web")
      const claim = (client) => client.peer.request("_acpmux/claim", { sessionId })
      yield* refused(claim(yield* there.daemon.connect({ isAgent: true })), "permission.person_required")
      expect((yield* Effect.flip(claim(yield* there.daemon.connect({ origin: "peer" })))).code).toBe(-32601)
      yield* there.client.begin(sessionId, "!wait")
      yield* refused(claim(there.client), "transfer.busy")
      yield* there.client.call("session/cancel", { sessionId })

      yield* until(() => Effect.isSuccess(claim(there.client)))
      const setup = yield* setupOf(there, sessionId)
      expect(setup.mcpServers).toMatchObject([{ name: "cmux-cua" }])
      expect(setup.env).not.toHaveProperty("FROM_SESSION")
      yield* there.restart
      expect(yield* claim(there.client)).toMatchObject({ remoteOrigin: false, policy: "ask" })
      expect(yield* messages(there, sessionId, "claimed")).toHaveLength(1)
    }),
  )
})

it.scoped("a claim makes the sender's prompts local, and they run only once released", () =>
  Effect.gen(function* () {
    const { there, bundle, sessionId } = yield* packed({ harness: "claude" })
    yield* there.trust()
    yield* land(there, withRecords(bundle, [["queued", { promptId: "p", turnId: "t", text: "Go" }]]), "web")
    // This machine has no sandbox, so the agent does not start.
    yield* until(() => Effect.map(there.client.info(sessionId), ({ queue }) => queue[0].held))
    const claimed = yield* until(() =>
      Effect.orElseSucceed(there.client.call("_acpmux/claim", { sessionId }), () => false),
    )
    expect(claimed.queue).toMatchObject([{ prompt: "Go", held: true }])
    yield* there.restart
    expect(there.machine.spawned).toEqual([])
    yield* resume(there, sessionId)
    expect(there.machine.heard).toEqual([expect.stringMatching(/Go$/)])
  }),
)

describe("the guard itself", () => {
  it.scoped("is refused unless it has a control and real roots strictly under the home", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed({}, { onDisk: true })
      const { project, userHome } = there.machine
      const at = (name) => join(userHome, name)
      for (const name of [".hidden/work", "dotfiles/claude", "agents/codex/sessions"])
        mkdirSync(at(name), { recursive: true })
      symlinkSync(at("dotfiles/claude"), at(".claude"))
      symlinkSync(at("agents/codex"), at(".codex"))
      symlinkSync(userHome, at("home"))
      symlinkSync(at(".hidden/work"), at("visible"))
      writeFileSync(at("file"), "")

      const names = ["", "..", "home", ".hidden", ".hidden/work", "visible", ".acpmux", "missing", "file"]
      const roots = ["/", "project", "", ...[...names, "dotfiles", "agents/codex", "agents/codex/sessions"].map(at)]
      const malformed = [null, true, "web", [], {}, { control: "web" }, { roots: [project] }]
      const guards = [
        ...malformed,
        ...["local", "Web", null].map((control) => ({ control, roots: [project] })),
        ...[[], project, [1], Array(17).fill(project)].map((given) => ({ control: "web", roots: given })),
        { control: "web", roots: [project], extra: 1 },
        ...roots.map((root) => ({ control: "peer", roots: [project, root] })),
      ]
      const { manifest } = bundle
      for (const guard of guards) yield* refused(there.ask("receive", { manifest, guard }), "transfer.guard")
      expect(there.filesIn(".acpmux/transfers")).toEqual({})
      const guard = { control: "web", roots: Array(16).fill(project) }
      expect((yield* there.ask("receive", { manifest, guard })).guarded).toBe(true)
    }),
  )

  it.scoped("holds a later finish, whatever that says, also after a restart", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed({ policy: "approve-all" })
      const receiveId = yield* deliver(there, bundle, there.guard("web"))
      const finish = (guard) => there.ask("finish", { receiveId, cwd: there.machine.project, guard })
      for (const guard of [undefined, null, there.guard("peer")]) {
        yield* refused(finish(guard), "transfer.policy")
        yield* there.restart
      }
      const stored = `${there.machine.home}/transfers/in-${receiveId}/guard.json`
      expect(JSON.parse(there.machine.disk.readFileSync(stored, "utf8"))).toMatchObject(there.guard("web"))
      there.machine.write(stored, "{")
      yield* refused(finish(), "transfer.guard")
      there.machine.disk.rmSync(stored)
      yield* refused(finish(), "transfer.guard")
      yield* refused(there.ask("write", { receiveId, path: logPath, offset: 0, data: "" }), "transfer.guard")
    }),
  )

  it.scoped("caps from at 4096 bytes, and wants the chat that the manifest named", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed()
      yield* refused(land(there, withSession(bundle, { id: "another" }), "peer"), "transfer.schema")
      const from = "é".repeat(2047)
      yield* refused(land(there, bundle, "peer", { from: `${from}x` }), "transfer.from")
      expect(yield* there.chatIds()).toEqual([])
      yield* land(there, bundle, "peer", { from })
    }),
  )

  it.scoped("takes only the files of a chat", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed()
      const strays = [
        "guard.json",
        "events/a/b.ndjson",
        "events/x.json",
        "attachments/abc",
        "native/claude-project/.claude/settings.json",
        "native/claude-project/.claude/projects/x.jsonl",
        "native/claude-project/.claude/projects/p/s/subagents/a.jsonl",
        "native/claude-project/.codex/sessions/a.jsonl",
        "native/codex-rollout/.codex/rules/default.rules",
        "native/codex-rollout/.codex/sessions/1/2/3/4/5/a.jsonl",
        "native/other/.bashrc",
      ]
      for (const path of strays) {
        const { manifest } = withFiles(bundle, { [path]: "x" })
        yield* refused(there.ask("receive", { manifest, guard: there.guard("peer") }), "transfer.path")
      }
    }),
  )

  it.scoped("is served on the local socket only, and only under web to an agent", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packed()
      const { manifest } = bundle
      const methods = "plan begin read renew commit abort status check receive write finish forget".split(" ")
      for (const origin of ["web", "peer"]) {
        const remote = yield* there.daemon.connect({ origin })
        for (const method of methods) {
          const params = { manifest, guard: there.guard("web"), ...refOf(bundle) }
          expect((yield* remote.refusal(`_acpmux/transfer_${method}`, params)).code).toBe(-32601)
        }
      }

      const { peer } = yield* there.daemon.connect({ isAgent: true })
      const asAgent = { ...there, ask: (method, params) => peer.request(`_acpmux/transfer_${method}`, params) }
      for (const control of [undefined, "peer"])
        yield* refused(land(asAgent, bundle, control), "permission.person_required")
      const receiveId = yield* deliver(there, bundle, there.guard("peer"))
      yield* refused(asAgent.ask("finish", { receiveId, cwd: there.machine.project }), "permission.person_required")
      yield* land(asAgent, bundle, "web")
    }),
  )

  it.scoped("replaces a moved-away copy only if its folder is under a root", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides({ onDisk: true })
      const cwd = join(here.machine.userHome, "private")
      mkdirSync(cwd)
      const sessionId = yield* usedChat(here, { cwd })
      yield* move(here, there, sessionId, "peer")
      const back = yield* pack(there, sessionId)
      yield* refused(land(here, back, "web"), "transfer.exists")
      expect(yield* here.client.info(sessionId)).toMatchObject({ status: "closed", cwd })

      const receiveId = yield* deliver(here, back, { control: "web", roots: [here.machine.project, cwd] })
      expect(yield* here.ask("finish", { receiveId, cwd })).toMatchObject({ status: "idle", movedTo: null })
    }),
  )
})
