import { execFileSync } from "node:child_process"
import { existsSync, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { makeProgram } from "../../src/cli/program.ts"
import { verbs } from "../../src/cli/verbs.ts"
import { bin, scripted } from "../support/scratch.ts"
import { testUser } from "../support/user.ts"

const shown = Object.keys(verbs).filter((name) => verbs[name].group !== undefined)

it.each(shown)("%s --help has an example and prose that fits 80 columns", async (name) => {
  const withSubcommands = (command) => [command, ...command.commands.flatMap(withSubcommands)]
  const program = await makeProgram(name)
  for (const command of withSubcommands(program.commands.find((each) => each.name() === name))) {
    let help = ""
    command.configureOutput({ writeOut: (text) => (help += text), getOutHelpWidth: () => 80 }).outputHelp()
    expect(help).toMatch(/\nExamples?:\n.*acpmux /)
    const [prose] = help.split(/\nExamples?:/)
    expect(prose.split("\n").filter((line) => line.length > 80)).toEqual([])
  }
})

it("plays the demo in scratch homes, and leaves nothing behind", { timeout: 180_000 }, async () => {
  const user = testUser()
  const { stdout } = await user.ok(["demo"])
  expect(stdout).toContain("Already started, and not sent again")
  expect(readdirSync(user.env.TMPDIR)).toEqual([])
  expect(readdirSync(user.acpmuxHome)).toEqual(["config.json"])
})

it("doctor tries each agent, and gives the command for a missing one", async () => {
  const broken = { argv: [process.execPath, "-e", "throw new SyntaxError('too old')"] }
  const user = testUser({ config: { harnesses: { alpha: scripted("alpha") } } })
  const findings = async (code) => {
    const result = await user.run(["doctor", "--json"])
    expect(result.code).toBe(code)
    return Object.fromEntries(JSON.parse(result.stdout).findings.map((each) => [each.subject, each]))
  }
  expect(await findings(0)).toMatchObject({
    alpha: { state: "ok" },
    codex: { state: "missing", fix: "npm install -g @agentclientprotocol/codex-acp" },
  })
  user.configure({ harnesses: { broken } })
  expect((await findings(1)).broken).toMatchObject({ state: "fault", detail: expect.stringContaining("too old") })
  user.configure({ permissionPolicy: "sometimes" })
  expect((await findings(1)).config.detail).toContain("permissionPolicy")
})

it("completes verbs, options, values and chats in bash, and starts no daemon for it", async () => {
  const user = testUser()
  writeFileSync(join(user.root, "acpmux"), `#!/bin/sh\nexec ${process.execPath} ${bin} "$@"`, { mode: 0o755 })
  const script =
    'source <(acpmux completion bash); COMP_WORDS=(acpmux "$@"); COMP_CWORD=$#; _acpmux; echo "${COMPREPLY[*]}"'
  const env = { ...user.env, PATH: `${user.root}:${user.env.PATH}` }
  const complete = (line) =>
    execFileSync("bash", ["-c", script, "bash", ...line.split(" ")], { env })
      .toString()
      .trim()
  expect(["se", "daemon st", "run --po", "run --policy approve-e", "show ", "scripted"].map(complete)).toEqual([
    "send set",
    "status stop",
    "--policy",
    "approve-edits",
    "",
    "",
  ])
  expect(["transfer", "transfer --dr"].map(complete)).toEqual(["transfer transfer-endpoint", "--dry-run"])
  expect(existsSync(user.socket)).toBe(false)
  await user.ok(["run", "--name", "fix"])
  expect(["send --no-wait f", "send fix f", "continue fix --to b", "rm x "].map(complete)).toEqual([
    "fix",
    "",
    "beta",
    "fix",
  ])
})
