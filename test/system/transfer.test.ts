// Real Claude Code and Codex chats, moved between two users' daemons under the guard.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { describe, expect, test } from "vitest"
import { isGroupRunning } from "../../src/layers/system/processTable.ts"
import { eventually } from "../support/scratch.ts"
import { mockModel, realUser, writeFiles } from "./support/rig.ts"

const programs = { claude: "claude-agent-acp", codex: "codex-acp" }

async function twoUsers(options) {
  const model = await mockModel()
  return { model, here: realUser(model), there: realUser(model, options) }
}

async function transfer(from, to, chat, { cwd = to.project, control = "peer", flags = [] } = {}) {
  await to.ok(["ls"])
  return from.run(["transfer", chat, "--to", to.socket, "--cwd", cwd, "--control", control, "--json", ...flags])
}

async function move(...args) {
  const { code, stdout, stderr } = await transfer(...args)
  expect(code, stderr).toBe(0)
  return JSON.parse(stdout)
}

/** Talks to an agent with no acpmux in between, as an editor would. */
async function withAgent(user, agent, use) {
  const child = user.start(programs[agent], [], { stdio: ["pipe", "pipe", "ignore"], detached: true })
  const waiting = []
  const texts = []
  createInterface({ input: child.stdout }).on("line", (line) => {
    const { id, method, params, result, error } = JSON.parse(line)
    if (method === undefined) waiting[id](error ?? result)
    else if (method === "session/request_permission") {
      const { optionId } = params.options.find(({ kind }) => kind === "allow_once")
      child.stdin.write(
        `${JSON.stringify({ jsonrpc: "2.0", id, result: { outcome: { outcome: "selected", optionId } } })}\n`,
      )
    } else if (params?.update?.content?.text) texts.push(params.update.content.text)
  })
  const call = (method, params) =>
    new Promise((resolve) => {
      const request = {
        jsonrpc: "2.0",
        id: waiting.push(resolve) - 1,
        method,
        params: { cwd: user.project, mcpServers: [], ...params },
      }
      child.stdin.write(`${JSON.stringify(request)}\n`)
    })
  await call("initialize", { protocolVersion: 1, clientCapabilities: {} })
  const prompt = (sessionId, text) => call("session/prompt", { sessionId, prompt: [{ type: "text", text }] })
  const outcome = await use({ call, prompt, texts })
  child.stdin.end()
  // Claude Code outlives its adapter by up to two seconds, and until then it has the chat open.
  await eventually(() => !isGroupRunning(child.pid))
  return outcome
}

const replayOf = (user, agent, sessionId) =>
  withAgent(user, agent, ({ call, texts }) => call("session/load", { sessionId }).then(() => texts))

const storesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /^(projects|sessions)\/.*\.jsonl$/.test(name))
    .map((name) => join(folder, name))

const outsideId = async (user) => (await user.json(["ls", "--all"])).outside[0].id

describe.each([
  ["claude", "CLAUDE.md", "web"],
  ["codex", "AGENTS.md", "peer"],
])("a %s chat", (agent, instructionFile, controlBack) => {
  test("moves to another home and folder with its earlier turns, and comes back with the new ones", async () => {
    const { model, here, there } = await twoUsers()
    const lastRequest = () => model[agent].requests.at(-1)
    const cwd = join(there.home, "größe 😀", "x".repeat(190), "y".repeat(30))
    mkdirSync(cwd, { recursive: true })
    writeFiles(here.project, { [instructionFile]: "Rule of the first machine." })
    writeFiles(cwd, { [instructionFile]: "Rule of the second machine.", "marker.txt": "second folder" })

    model[agent].reply([{ think: "First thought." }, { say: "First answer." }])
    await here.ok(["run", "-a", agent, "--name", "fix", "First prompt."])
    expect(lastRequest().text).toContain("Rule of the first machine.")
    const { agentSessionId } = await here.json(["show", "fix"])
    expect(Object.keys((await move(here, there, "fix", { cwd })).dropped)).not.toEqual([])

    model[agent].reply({ run: "cat marker.txt" }, { say: "Second answer." })
    await there.ok(["send", "fix", "Second prompt."])
    expect(await there.json(["show", "fix"])).toMatchObject({ agentSessionId, remoteOrigin: true })
    expect(lastRequest().userTexts).toEqual(expect.arrayContaining(["First prompt.", "Second prompt."]))
    expect(lastRequest().toolResults.at(-1)).toContain("second folder")
    for (const kept of ["First thought.", "First answer.", "Rule of the second machine."]) {
      expect(lastRequest().text).toContain(kept)
    }
    for (const gone of ["Rule of the first machine.", here.home]) expect(lastRequest().text).not.toContain(gone)
    const listed = await withAgent(there, agent, ({ call }) => call("session/list", { cwd }))
    expect(listed.sessions.map(({ sessionId }) => sessionId)).toEqual([agentSessionId])

    await move(there, here, "fix", { control: controlBack })
    await here.ok(["send", "fix", "Third prompt."])
    expect(lastRequest().userTexts).toEqual(
      expect.arrayContaining(["First prompt.", "Second prompt.", "Third prompt."]),
    )
    expect(lastRequest().text).toContain("Second answer.")
    expect(lastRequest().text).not.toContain("Rule of the second machine.")
    await here.ok(["close", "fix"])
    expect(storesIn(join(here.home, `.${agent}`))).toHaveLength(1)
    expect(await replayOf(here, agent, agentSessionId)).toEqual(
      expect.arrayContaining(["First prompt.", "First answer.", "Second prompt.", "Second answer.", "Third prompt."]),
    )
  })

  test("is stopped in a turn and carries on there, and is told the chat so far when it comes back with no store", async () => {
    const { model, here, there } = await twoUsers()
    const { requests, reply } = model[agent]
    reply([{ say: "Half an answer." }, { wait: new Promise(() => {}) }], { say: "The other half." })
    await here.ok(["run", "-a", agent, "--name", "fix", "--no-wait", "First prompt."])
    await eventually(async () => (await here.json(["show", "fix"])).preview)
    await move(here, there, "fix", { flags: ["--interrupt"] })
    await eventually(async () => (await there.json(["show", "fix"])).lastTurn.status === "completed")
    expect(requests.at(-1).userTexts.join("\n")).toMatch(/First prompt\..*carry on where you left off/s)

    const { agentSessionId } = await there.json(["show", "fix"])
    await there.ok(["close", "fix"])
    for (const store of storesIn(join(there.home, `.${agent}`))) rmSync(store)
    await move(there, here, "fix", { control: controlBack })
    await here.ok(["send", "fix", "Last prompt."])
    expect((await here.json(["show", "fix"])).agentSessionId).not.toBe(agentSessionId)
    expect(requests.at(-1).userTexts.join("\n")).toMatch(/First prompt\..*The other half\..*Last prompt\./s)
  })

  test("keeps a compaction, and lands in a relocated agent home", async () => {
    const model = await mockModel()
    const here = realUser(model)
    const agentHome = join(here.root, "relocated")
    const there = realUser(model, { env: { [agent === "claude" ? "CLAUDE_CONFIG_DIR" : "CODEX_HOME"]: agentHome } })
    model[agent].reply({ say: "A long answer." }, { say: "Another." }, { say: "The summary so far." })
    await here.ok(["run", "-a", agent, "--name", "fix", "First prompt."])
    await here.ok(["send", "fix", "Second prompt."])
    await here.ok(["send", "fix", "/compact"])

    await move(here, there, "fix")
    await there.ok(["send", "fix", "Go on."])
    expect(model[agent].requests.at(-1).text).toContain("The summary so far.")
    expect(model[agent].requests.at(-1).text).not.toContain("A long answer.")
    expect(storesIn(agentHome)).toHaveLength(1)
  })
})

test("a Claude store recorded in bypassPermissions asks after the move", async () => {
  const { model, here, there } = await twoUsers()
  // Claude offers that mode to root only when told that it is in a sandbox.
  const env = { IS_SANDBOX: "1" }
  model.claude.reply({ run: "touch unasked.txt" })
  await here.exec("claude", ["--permission-mode", "bypassPermissions", "-p", "First prompt."], { env })
  expect(existsSync(join(here.project, "unasked.txt"))).toBe(true)
  expect(readFileSync(storesIn(join(here.home, ".claude"))[0], "utf8")).toContain(
    '"permissionMode":"bypassPermissions"',
  )
  const id = await outsideId(here)
  const modeOnLoad = (user) =>
    withAgent(
      { ...user, start: (...[name, args, options]) => user.start(name, args, { ...options, env }) },
      "claude",
      ({ call }) => call("session/load", { sessionId: id }).then(({ modes }) => modes.currentModeId),
    )
  expect(await modeOnLoad(here)).toBe("bypassPermissions")

  await move(here, there, id)
  expect(await modeOnLoad(there)).not.toBe("bypassPermissions")
  model.claude.reply({ run: "touch unasked.txt" })
  await there.ok(["send", id, "Second prompt.", "--no-wait"])
  await eventually(async () => (await there.json(["show", id])).pendingPermissions === 1)
  expect(model.claude.requests.at(-1).userTexts).toContain("First prompt.")
  expect(existsSync(join(there.project, "unasked.txt"))).toBe(false)
})

test("a Claude schedule does not revive after the move, even outside acpmux", async () => {
  const { model, here, there } = await twoUsers()
  model.claude.reply({ tool: "CronCreate", input: { cron: "7 3 1 6 *", prompt: "Scheduled work.", recurring: true } })
  const sessionId = await withAgent(here, "claude", async ({ call, prompt }) => {
    const session = await call("session/new")
    await prompt(session.sessionId, "Schedule it.")
    return session.sessionId
  })
  const schedulesOf = (user) =>
    withAgent(user, "claude", async ({ call, prompt }) => {
      await call("session/load", { sessionId })
      model.claude.reply({ tool: "CronList", input: {} })
      await prompt(sessionId, "What is scheduled?")
      return model.claude.requests.at(-1).toolResults.at(-1)
    })
  expect(await schedulesOf(here)).toContain("Scheduled work.")

  await move(here, there, sessionId)
  expect(await schedulesOf(there)).toContain("No scheduled jobs")
})

test("a Codex store recorded with full access does not regain it, even by codex exec resume", async () => {
  const { model, here, there } = await twoUsers()
  const exec = ["exec", "--skip-git-repo-check"]
  const mayWriteOutside = async (user, id) => {
    const outside = join(user.home, `outside-${model.codex.requests.length}.txt`)
    model.codex.reply({ run: `pwd; touch ${outside}` })
    await user.exec("codex", [...exec, "resume", id, "Try it."])
    expect(model.codex.requests.at(-1).userTexts).toContain("First prompt.")
    expect(model.codex.requests.at(-1).toolResults.at(-1)).toContain(user.project)
    return existsSync(outside)
  }
  const id = await withAgent(here, "codex", async ({ call, prompt }) => {
    const { sessionId } = await call("session/new")
    await call("session/set_mode", { sessionId, modeId: "agent-full-access" })
    await prompt(sessionId, "First prompt.")
    return sessionId
  })
  expect(await mayWriteOutside(here, id)).toBe(true)

  await move(here, there, id)
  expect(await mayWriteOutside(there, id)).toBe(false)
  await move(there, here, id)
  expect(await mayWriteOutside(here, id)).toBe(false)
})

test("a forked Codex chat is refused by name, and its parent moves and comes back without breaking it", async () => {
  const { model, here, there } = await twoUsers()
  const { parent, fork } = await withAgent(here, "codex", async ({ call, prompt }) => {
    const { sessionId } = await call("session/new")
    await prompt(sessionId, "Before the fork.")
    const forked = await call("session/fork", { sessionId })
    await call("session/resume", { sessionId: forked.sessionId })
    await prompt(forked.sessionId, "In the fork.")
    return { parent: sessionId, fork: forked.sessionId }
  })

  const refused = await transfer(here, there, fork)
  expect(JSON.parse(refused.stderr).error).toMatchObject({
    reason: "transfer.native",
    message: expect.stringContaining("is a fork"),
  })
  await move(here, there, parent)
  await there.ok(["send", parent, "Away."])
  await move(there, here, parent)
  await here.ok(["send", fork, "Still here?"])
  expect(model.codex.requests.at(-1).userTexts).toEqual(expect.arrayContaining(["Before the fork.", "In the fork."]))
})
