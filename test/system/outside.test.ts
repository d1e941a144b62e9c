// Chats made by the real `claude` and `codex`, with no acpmux in sight.
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { assert, describe, it } from "vitest"
import { sectionOf } from "../brief/support/planted.ts"
import { seeded } from "../brief/support/random.ts"
import { eventually, finish } from "../support/scratch.ts"
import { mockModel, realUser, writeFiles } from "./support/rig.ts"

const agents = {
  claude: {
    first: (prompt) => ["-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
    next: (prompt) => ["-p", prompt, "--continue"],
    plan: { tool: "TaskCreate", input: { subject: "Cover the greeting", description: "With a test" } },
    limit: { status: 429, error: { type: "rate_limit_error", message: "You've hit your usage limit" } },
    other: "codex",
  },
  codex: {
    first: (prompt) => ["exec", "--sandbox", "workspace-write", prompt],
    next: (prompt) => ["exec", "resume", "--last", prompt],
    plan: { script: `await tools.update_plan({plan: [{step: "Cover the greeting", status: "pending"}]})` },
    limit: { status: 429, error: { type: "usage_limit_reached", message: "You've hit your usage limit" } },
    other: "claude",
  },
}

async function setUp() {
  const model = await mockModel()
  const user = realUser(model, { env: { CLAUDE_CODE_MAX_RETRIES: "0", CLAUDE_CODE_ENABLE_TODO_TOOLS: "1" } })
  writeFiles(user.project, {
    "AGENTS.md": "House style.\n",
    "CLAUDE.md": "House style.\n",
    "private.txt": "Never attached.\n",
  })
  await user.exec("sh", ["-c", "git init -q && git add . && git commit -qm first"])
  return { model, user }
}

const storeOf = (user, id) =>
  readFileSync(
    join(
      user.home,
      readdirSync(user.home, { recursive: true }).find((name) => name.endsWith(`${id}.jsonl`)),
    ),
  )

const capsuleIn = (request) => request.userTexts.find((text) => text.includes("<handoff>"))

describe.each(Object.entries(agents))("a chat made with plain %s", (agent, { first, next, plan, limit, other }) => {
  it(`continues in ${other} by one command, after a usage limit`, async () => {
    const { model, user } = await setUp()
    const secret = `ghp_${seeded(1).token(36)}`
    const greeting = { write: join(user.project, "greet.js"), content: "console.log('hello')\n" }
    model[agent].reply(plan, greeting, { run: "echo 'expected hi'; exit 3" }, { say: "See @private.txt next." })
    await user.exec(agent, first(`Add a greeting. Never use a framework. The token is ${secret}`))
    model[agent].reply(limit)
    await finish(user.start(agent, next("Now make the check pass")))
    const [listed, ...others] = (await user.json(["ls", "--all"])).outside
    assert.isEmpty(others)
    assert.include(listed, { family: agent, cwd: user.project })
    assert.match(listed.firstPrompt, /^Add a greeting/)
    const before = storeOf(user, listed.id)

    const { stderr } = await user.ok(["continue", "--to", other, "--start"])
    assert.include(stderr, "Add a greeting")
    const capsule = capsuleIn(await eventually(() => model[other].requests[0]))
    assert.include(sectionOf(capsule, "handoff"), "hit a usage limit")
    assert.strictEqual(
      sectionOf(capsule, "original-request"),
      "Add a greeting. Never use a framework. The token is [redacted:api-token]",
    )
    assert.strictEqual(sectionOf(capsule, "current-task"), "Now make the check pass")
    assert.strictEqual(sectionOf(capsule, "plan-steps"), "- [pending] Cover the greeting")
    assert.strictEqual(sectionOf(capsule, "files-changed"), "- greet.js")
    assert.match(sectionOf(capsule, "still-failing"), /# exit 3\nexpected hi$/)
    assert.match(sectionOf(capsule, "git-state"), /^Branch main, head [0-9a-f]+, 1 uncommitted:\n\?\? greet.js$/)
    assert.notInclude(capsule, "House style")
    assert.notInclude(model[other].everything, secret)
    assert.notInclude(model[other].everything, "Never attached")
    assert.isTrue(storeOf(user, listed.id).equals(before))

    assert.include((await user.ok(["continue", "--to", other, "--start"])).stdout, "Already started")
  })

  it("gets no second writer while it is open, and then goes on in acpmux", async () => {
    const { model, user } = await setUp()
    let letGo
    const wait = new Promise((resolve) => (letGo = resolve))
    model[agent].reply({ say: "The word is heliotrope." })
    await user.exec(agent, first("Choose a word"))
    model[agent].reply([{ say: "Thinking" }, { wait }])
    const running = user.exec(agent, next("Think it over"))
    await eventually(() => model[agent].requests.length === 2)
    const [{ id }] = (await user.json(["ls", "--all"])).outside

    const refused = await user.run(["send", id, "Too early", "--json"])
    assert.include(refused.stderr, "agent.session_in_use")
    assert.match(refused.stderr, /process \d+/)
    letGo()
    await running

    await user.ok(["send", id, "Which word?"])
    const { text } = model[agent].requests.at(-1)
    assert.include(text, "heliotrope")
    assert.include(text, "Which word?")
    assert.notInclude(text, "<handoff>")
    assert.notInclude(model[agent].everything, "Too early")

    const { capsule } = await user.json(["continue", id, "--to", other])
    const prompts = sectionOf(capsule.text, "transcript").match(/(?<=^User: ).*/gm)
    assert.deepStrictEqual(prompts, ["Choose a word", "Think it over", "Which word?"])
  })

  it("keeps its history through a transfer", async () => {
    const { model, user } = await setUp()
    const there = realUser(model)
    await there.ok(["ls"])
    model[agent].reply({ say: "The word is heliotrope." })
    await user.exec(agent, first("Choose a word"))
    const [{ id }] = (await user.json(["ls", "--all"])).outside
    await user.ok(["transfer", id, "--to", there.socket, "--cwd", there.project])
    assert.isEmpty((await user.json(["ls", "--all"])).outside)
    const { text } = await there.json(["transcript", id])
    assert.strictEqual(text, "User: Choose a word\n\nAssistant: The word is heliotrope.")
    const { capsule } = await there.json(["continue", id, "--to", other])
    assert.strictEqual(sectionOf(capsule.text, "transcript"), text)
  })
})

it.each(Object.entries(agents))(
  "takes the compaction summary of an acpmux chat from the store of %s",
  async (agent, { other }) => {
    const { model, user } = await setUp()
    await user.ok(["run", "--name", "fix", "-a", agent, "Add a greeting"])
    await user.ok(["send", "fix", "Use plain words"])
    model[agent].reply({ say: "The greeting is half done." })
    await user.ok(["send", "fix", "/compact"])
    const { capsule } = await user.json(["continue", "fix", "--to", other])
    assert.include(sectionOf(capsule.text, "earlier-summary"), "The greeting is half done.")
    assert.strictEqual(sectionOf(capsule.text, "current-task"), "Use plain words")
  },
)

it("gives Claude Code the turns that were made in its own CLI between two prompts", async () => {
  const { model, user } = await setUp()
  await user.ok(["run", "--name", "fix", "-a", "claude", "One, here"])
  const { agentSessionId } = await user.json(["show", "fix"])
  await user.exec("claude", ["-p", "Two, outside", "--resume", agentSessionId])
  await user.ok(["send", "fix", "Three, here"])
  assert.include(model.claude.requests.at(-1).text, "Two, outside")
  const { text } = await user.json(["transcript", "fix"])
  assert.deepStrictEqual(text.match(/(?<=^User: ).*/gm), ["One, here", "Two, outside", "Three, here"])
})

it("continues a forked Codex chat with what came before the fork", async () => {
  const { user } = await setUp()
  await user.exec("codex", ["exec", "Add a greeting"])
  const [{ id }] = (await user.json(["ls", "--all"])).outside
  await user.exec("codex", ["exec", "fork", id, "Try it in French"])
  const { capsule } = await user.json(["continue", "--to", "claude"])
  assert.strictEqual(sectionOf(capsule.text, "original-request"), "Add a greeting")
  assert.strictEqual(sectionOf(capsule.text, "current-task"), "Try it in French")
})
