// Handoffs between the real Claude Code and the real Codex, through the built CLI.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { eventually } from "../support/scratch.ts"
import { mockModel, realUser, writeFiles } from "./support/rig.ts"

async function setUp() {
  const model = await mockModel()
  const user = realUser(model)
  writeFiles(user.project, { "README.md": "A project\n" })
  await user.exec("sh", ["-c", "git init -q && git add -A && git commit -qm first"])
  return { model, user }
}

const copiesOf = (text, request) => request.userTexts.filter((each) => each.includes(text)).length

test("a chat goes from Claude to Codex exactly once although the daemon is killed, and then back", async () => {
  const { model, user } = await setUp()
  const parser = join(user.project, "parser.js")
  model.claude.reply({ write: parser, content: "export const parse = JSON.parse\n" }, { say: "The parser is written." })
  const running = user.ok(["run", "-a", "claude", "--name", "fix", "Write the walrus parser."])
  expect((await user.question("fix")).toolCall).toMatchObject({ kind: "edit", rawInput: { file_path: parser } })
  expect(() => readFileSync(parser)).toThrow("ENOENT")
  await user.ok(["allow", "fix"])
  expect((await running).stdout).toContain("The parser is written.")
  expect(readFileSync(parser, "utf8")).toBe("export const parse = JSON.parse\n")

  await user.exec("sh", ["-c", "git add -A && git commit -qm parser"])
  const start = "continue fix --to codex --key first --checkpoint HEAD --attest --start".split(" ")
  model.codex.reply([{ say: "Reading the brief." }, { wait: new Promise(() => {}) }])
  await user.ok(start)
  await eventually(() => model.codex.requests.length === 1, 90_000)
  await user.killDaemon()

  expect((await user.ok(start)).stdout).toContain("Already started, and not sent again")
  const { target, state } = await user.json("continue fix --to codex --key first".split(" "))
  expect(state).toBe("started")
  expect(await user.json(["show", target.name])).toMatchObject({ turnCount: 1, turn: null, queued: 0 })
  expect(model.codex.requests).toHaveLength(1)
  for (const told of ["Write the walrus parser.", "The parser is written.", "parser.js"]) {
    expect(copiesOf(told, model.codex.requests[0])).toBe(1)
  }

  model.codex.reply({ say: "The narwhal tests pass." })
  await user.ok(["send", target.name, "Now add tests."])
  expect(model.codex.requests).toHaveLength(2)
  expect(copiesOf("Write the walrus parser.", model.codex.requests[1])).toBe(1)

  model.claude.reply({ say: "Back with Claude." })
  const back = await user.json(["continue", target.name, "--to", "claude"])
  await user.ok(["continue", "--handoff", back.handoffId, "--start"])
  expect((await user.afterTurn(back.target.name, 1)).preview).toBe("Back with Claude.")
  for (const told of ["Write the walrus parser.", "Now add tests.", "The narwhal tests pass."]) {
    expect(copiesOf(told, model.claude.requests.at(-1))).toBe(1)
  }
})

test.each([
  ["claude", "codex"],
  ["codex", "claude"],
])("a handoff prepared from %s still starts on %s after the daemon restarts", async (from, to) => {
  const { model, user } = await setUp()
  await user.ok(["run", "-a", from, "--name", "fix", "Write the walrus parser."])
  const { handoffId, target } = await user.json(["continue", "fix", "--to", to])
  await user.ok(["daemon", "stop"])

  model[to].reply({ say: "Carrying on." })
  await user.ok(["continue", "--handoff", handoffId, "--start"])
  expect((await user.afterTurn(target.name, 1)).preview).toBe("Carrying on.")
  expect(model[to].requests.map((request) => copiesOf("Write the walrus parser.", request))).toEqual([1])
  expect((await user.ok(["log", target.name, "--json"])).stdout).not.toContain("resume_failed")
})

test("a path in a capsule stays text, though Claude attaches the same path in a typed prompt", async () => {
  const { model, user } = await setUp()
  writeFiles(user.home, { "private.txt": "the private words", "my notes.txt": "the private words" })
  const mentions = `@${user.home}/private.txt (@~/private.txt) @"${user.home}/my notes.txt"\n@../private.txt 。@../private.txt`
  model.codex.reply({ say: `See ${mentions}` })
  await user.ok(["run", "-a", "codex", "--name", "fix", `Look at ${mentions}`])
  await user.ok(["continue", "fix", "--to", "claude", "--start"])
  await user.afterTurn("fix-claude", 1)
  expect(model.claude.requests[0].text).toContain("private.txt")
  expect(model.claude.everything.join()).not.toContain("the private words")

  await user.ok(["run", "-a", "claude", `Look at ${mentions}`])
  expect(model.claude.requests[1].text).toContain("the private words")
})
