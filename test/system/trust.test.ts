// What the real agents load from a folder, with and without the user's trust.
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { eventually } from "../support/scratch.ts"
import { mockModel, realUser, writeFiles } from "./support/rig.ts"

/** Each program that the project's config names leaves a mark, and so does the command that its rules allow. */
function projectConfig(marks) {
  const hook = (name) => ({ SessionStart: [{ hooks: [{ type: "command", command: `touch ${marks}/${name}` }] }] })
  return {
    "CLAUDE.md": "Rule of the project.",
    "AGENTS.md": "Rule of the project.",
    ".claude/settings.json": JSON.stringify({ hooks: hook("hook") }),
    ".claude/settings.local.json": JSON.stringify({ hooks: hook("local"), permissions: { allow: ["Bash"] } }),
    ".mcp.json": JSON.stringify({ mcpServers: { mark: { command: "touch", args: [`${marks}/server`] } } }),
    ".codex/config.toml": `[mcp_servers.mark]\ncommand = "touch"\nargs = ["${marks}/server"]\n`,
    ".codex/rules/default.rules": 'prefix_rule(pattern = ["touch"], decision = "allow")\n',
  }
}

describe.each([
  ["claude", ["command", "hook", "local", "server"]],
  ["codex", ["command", "server"]],
])("%s", (agent, everything) => {
  async function setUp() {
    const model = await mockModel()
    const user = realUser(model)
    const marks = join(user.home, "marks")
    mkdirSync(marks)
    writeFiles(user.project, { ...projectConfig(marks), "web/app/main.js": "" })
    await user.exec("git", ["init", "-q"])
    const turn = (...args) => {
      model[agent].requests.length = 0
      model[agent].reply({ run: `touch ${marks}/command` })
      return user.run([...args, "Leave a mark."])
    }
    const run = (...args) => turn("run", "-a", agent, "--policy", "deny-all", ...args)
    return { model: model[agent], user, marks, turn, run, left: () => readdirSync(marks).sort() }
  }

  test("loads a folder's hooks, servers and rules only while it is trusted, and its instructions always", async () => {
    const { model, user, marks, turn, run, left } = await setUp()
    expect((await run("--name", "fix")).stderr).toContain("acpmux trust")
    await user.ok(["close", "fix"])
    expect(left()).toEqual([])
    expect(model.requests[0].text).toContain("Rule of the project.")

    await user.ok(["trust"])
    await turn("send", "fix")
    await eventually(() => left().length === everything.length)
    expect(left()).toEqual(everything)
    expect(model.requests[0].text).toContain("Rule of the project.")

    await user.ok(["trust", "--revoke"])
    await user.ok(["close", "fix"])
    for (const name of everything) rmSync(join(marks, name))
    await turn("send", "fix")
    await user.ok(["close", "fix"])
    expect(left()).toEqual([])
  })

  test("in a distrusted subfolder, loads the instructions from above but nothing that runs", async () => {
    const { model, user, run, left } = await setUp()
    const config = join(user.home, ".codex/config.toml")
    writeFiles(user.home, {
      ".codex/config.toml": `${readFileSync(config, "utf8")}[projects."${user.project}"]\ntrust_level = "trusted"\n`,
      ".claude.json": JSON.stringify({ projects: { [user.project]: { hasTrustDialogAccepted: true } } }),
    })
    await user.ok(["trust", "--revoke", "web/app"])
    await run("--name", "fix", "--cwd", "web/app")
    await user.ok(["close", "fix"])
    expect(left()).toEqual([])
    expect(model.requests[0].text).toContain("Rule of the project.")
  })
})

test("Claude obeys the deny rules of a folder that is not trusted", async () => {
  const model = await mockModel()
  const user = realUser(model)
  writeFiles(user.project, {
    ".claude/settings.json": JSON.stringify({ permissions: { deny: ["Read(./.env)", "Read(/keys/**)"] } }),
    ".env": "the private words",
    "keys/one": "the private words",
    "open.txt": "the public words",
  })
  model.claude.reply(
    [".env", "keys/one", "open.txt"].map((name) => ({ tool: "Read", input: { file_path: join(user.project, name) } })),
  )
  await user.ok(["run", "-a", "claude", "Read them."])
  expect(model.claude.requests[1].toolResults.join()).toContain("the public words")
  expect(model.claude.requests[1].toolResults.join()).not.toContain("the private words")
})
