// The daemon as a client of the real claude-agent-acp and codex-acp.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { eventually } from "../support/scratch.ts"
import { mockModel, realUser, writeFiles } from "./support/rig.ts"

const never = new Promise(() => {})

/** The processes below one of the test's own, nearest first. */
const descendants = (pid) =>
  readdirSync(`/proc/${pid}/task`)
    .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [])
    .flatMap((child) => [Number(child), ...descendants(child)])

describe.each([
  { agent: "claude", narrow: "default", wide: "acceptEdits", other: "codex" },
  { agent: "codex", narrow: "read-only", wide: "workspace-write", other: "claude" },
])("$agent", ({ agent, narrow, wide, other }) => {
  async function setUp(options) {
    const server = await mockModel()
    const user = realUser(server, options)
    const run = (...args) => user.run(["run", "-a", agent, "--name", "fix", ...args])
    return { model: server[agent], user, run, note: join(user.project, "note.txt") }
  }

  test("asks before a change, also after an idle stop, and remembers the chat", async () => {
    const { model, user, run, note } = await setUp({
      config: { agents: { idleSeconds: 0.2 } },
      env: { CLAUDECODE: "1" },
    })
    writeFiles(user.home, { ".claude/settings.json": '{"permissions":{"defaultMode":"acceptEdits"}}' })
    model.reply({ say: "First answer." })
    await run("First prompt.")
    const { agentSessionId } = await user.json(["show", "fix"])
    await eventually(async () => (await user.json(["show", "fix"])).status === "idle")
    expect(descendants(await user.daemonPid())).toEqual([])

    model.reply({ write: note, content: "x\n" })
    const sending = user.run(["send", "fix", "Second prompt."])
    await user.question("fix")
    await user.ok(["deny", "fix"])
    const { code, stderr } = await sending
    expect(code).toBe(5)
    expect(stderr).toContain(`| ${note}\n  | + x\n`)
    expect(stderr.match(/^• /gm)).toHaveLength(1)
    expect(existsSync(note)).toBe(false)
    expect(await user.json(["show", "fix"])).toMatchObject({ agentSessionId, currentModeId: narrow })
    expect(model.requests[1].userTexts).toEqual(expect.arrayContaining(["First prompt.", "Second prompt."]))
    expect(model.requests[1].text).toContain("First answer.")
  })

  test("keeps the mode, model and effort that the person chose when it is restarted", async () => {
    const { model, user, run, note } = await setUp()
    await run("First prompt.")
    const option = (await user.json(["show", "fix"])).configOptions.find(({ id }) => id === "model")
    const chosen = option.options.find(({ value }) => value !== option.currentValue).value
    await user.ok(["set", "fix", "--mode", wide, "--model", chosen, "--effort", "low", "--policy", "deny-all"])
    await user.ok(["daemon", "stop"])
    model.reply({ write: note, content: "x\n" })
    await user.ok(["send", "fix", "Second prompt."])
    expect(readFileSync(note, "utf8")).toBe("x\n")
    expect(await user.json(["show", "fix"])).toMatchObject({ currentModeId: wide, model: chosen })
    expect(model.requests[1].text).toContain('"effort":"low"')
    expect((await user.run(["set", "fix", "--model", "nonesuch"])).stderr).toContain(chosen)
  })

  test("is refused a command by a deny rule, under a policy that approves the rest", async () => {
    const { model, user, run } = await setUp()
    await run("--policy", "approve-all")
    await user.ok(["set", "fix", "--deny", "touch no", "--deny", agent === "claude" ? "Write" : "edit"])
    model.reply({ run: "touch yes", escalate: true }, { run: "touch no", escalate: true })
    await user.ok(["send", "fix", "First prompt."])
    model.reply({ write: join(user.project, "note.txt"), content: "x\n" })
    await user.run(["send", "fix", "Second prompt."])
    expect(readdirSync(user.project)).toEqual(["yes"])
    expect((await user.ok(["log", "fix", "--json"])).stdout).toContain(
      `"rule":"${agent === "claude" ? "Write" : "edit"}"`,
    )
  })

  test("is told the history when its own store is gone, and the user hears of it", async () => {
    const { model, user, run } = await setUp()
    model.reply({ say: "First answer." })
    await run("First prompt.")
    await user.ok(["daemon", "stop"])
    rmSync(join(user.home, agent === "claude" ? ".claude/projects" : ".codex/sessions"), { recursive: true })
    const { stderr } = await user.run(["send", "fix", "Second prompt."])
    expect(stderr).toContain("starts afresh")
    // Codex loads the session from its index, and finds the store missing only when it is prompted.
    if (agent === "codex") await user.ok(/acpmux (send .*)/.exec(stderr)[1].split(" "))
    expect(model.requests[1].userTexts.join()).toMatch(/First prompt\.[^]*First answer\.[^]*Second prompt\./)
  })

  test("is cancelled while it streams and while it asks, and then carries on", async () => {
    const { model, user, run, note } = await setUp()
    model.reply([{ say: "Thinking." }, { wait: never }], { write: note, content: "x\n" }, { say: "Still here." })
    await run("--no-wait", "First prompt.")
    await eventually(() => model.requests.length === 1)
    await user.ok(["cancel", "fix"])
    expect((await user.afterTurn("fix", 1)).lastTurn.status).toBe("cancelled")
    await user.ok(["send", "fix", "--no-wait", "Second prompt."])
    await user.question("fix")
    await user.ok(["cancel", "fix"])
    expect(await user.afterTurn("fix", 2)).toMatchObject({ status: "ready", lastTurn: { status: "cancelled" } })
    expect((await user.ok(["send", "fix", "Third prompt."])).stdout).toBe("Still here.\n")
    expect(existsSync(note)).toBe(false)
  })

  test("fails the turn when the program behind its adapter dies, and takes the next prompt", async () => {
    const { model, user, run } = await setUp()
    model.reply({ say: "First answer." }, [{ say: "Thinking." }, { wait: never }], { say: "Back again." })
    await run("First prompt.")
    const sending = user.run(["send", "fix", "Second prompt."])
    await eventually(() => model.requests.length === 2)
    for (const pid of descendants(await user.daemonPid()).slice(1)) process.kill(pid, "SIGKILL")
    const failed = await sending
    expect(failed.code).toBe(1)
    expect((await user.ok(["send", "fix", "Third prompt."])).stdout).toBe("Back again.\n")
    expect(model.requests[2].text).toContain("First answer.")
  })

  test("at its usage limit, names the command that carries on elsewhere", async () => {
    const { model, run } = await setUp({ env: { CLAUDE_CODE_MAX_RETRIES: "0" } })
    const type = agent === "claude" ? "rate_limit_error" : "usage_limit_reached"
    model.reply({ status: 429, error: { type, message: "Come back later" } })
    const { code, stderr } = await run("First prompt.")
    expect(code).toBe(1)
    expect(stderr).toContain(`acpmux continue fix --to ${other} --start`)
  })

  test("fails the turn when its model refuses the request, but not when a retry gets through", async () => {
    const { model, user, run } = await setUp()
    model.reply(...Array(20).fill({ status: 400, error: { type: "invalid_request_error", message: "No such walrus" } }))
    const { code, stderr } = await run("First prompt.")
    expect(stderr).toContain("No such walrus")
    expect(code).toBe(1)

    model.forget()
    model.reply({ status: 500, error: { type: "api_error", message: "Try again" } }, { say: "Through." })
    expect((await user.ok(["send", "fix", "--again"])).stdout).toContain("Through.")
  })

  test("when logged out, names a command that logs in, and works after a login", async () => {
    const { model, user, run } = await setUp({ env: { ANTHROPIC_API_KEY: undefined } })
    const config = join(user.home, ".codex/config.toml")
    writeFiles("/", { [config]: readFileSync(config, "utf8").replace(/env_key.*/, "requires_openai_auth = true") })
    const { code, stderr } = await run("First prompt.")
    expect(code).toBe(1)
    const [program, ...args] = /is not logged in[^]*Log in with: (.*)/.exec(stderr)[1].split(" ")
    expect(await user.exec(program, [...args, "--help"])).toMatch(/Usage: (claude auth|codex) login/)
    expect(model.requests).toEqual([])

    writeFiles(user.home, {
      ".claude/settings.json": '{"apiKeyHelper":"echo dummy"}',
      ".codex/auth.json": '{"OPENAI_API_KEY":"dummy"}',
    })
    const { sessions } = await user.json(["ls"])
    const again = sessions.length === 0 ? await run("First prompt.") : await user.run(["send", "fix", "--again"])
    expect(again.stdout, again.stderr).toBe("Done.\n")
  })

  test("when missing, names the command that installs it", async () => {
    const { run } = await setUp({ env: { PATH: "/nonexistent" } })
    const { code, stderr } = await run("First prompt.")
    expect(code).not.toBe(0)
    expect(stderr).toMatch(new RegExp(`is not installed[^]*npm install -g @agentclientprotocol/${agent}`))
  })
})
