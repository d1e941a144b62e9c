// A scratch user whose real Claude Code and Codex talk to the mock model. Call these inside a test: it cleans up.
import { spawn } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { networkInterfaces } from "node:os"
import { dirname, join } from "node:path"
import { onTestFinished } from "vitest"
import { eventually, finish, scratchUser } from "../../support/scratch.ts"
import { toolsPath } from "../tools.mjs"
import { startMockModel } from "./mockModel.ts"

export { toolBin, toolModules, toolsPath } from "../tools.mjs"

if (Object.keys(networkInterfaces()).some((name) => name !== "lo")) {
  throw new Error("System tests need a network with only loopback. Run them with: node test/system/run.mjs [FILE]")
}

export async function mockModel() {
  const model = await startMockModel()
  onTestFinished(() => model.close())
  return model
}

const agentEnv = (model) => ({
  PATH: toolsPath,
  SHELL: "/bin/bash",
  ANTHROPIC_BASE_URL: model.url,
  ANTHROPIC_API_KEY: "dummy",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  DISABLE_AUTOUPDATER: "1",
  DISABLE_ERROR_REPORTING: "1",
  DISABLE_TELEMETRY: "1",
  MOCK_API_KEY: "dummy",
  NO_BROWSER: "1",
})

const codexConfig = (model) => `model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, remote_plugin = false, apps = false, daemon_auto_start = false, daemon_updates = false }
tools.update_plan.enabled = true

[model_providers.mock]
name = "mock"
base_url = "${model.url}/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
`

/** Writes `{relative path: text}` under a folder. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
}

/** A `scratchUser` whose daemon finds the profiles `claude` and `codex` on PATH, as a real user's would. */
export function realUser(model, { config = {}, env = {} } = {}) {
  // Not under /tmp, where Codex's sandbox lets it write.
  const user = scratchUser({
    under: "/var/tmp",
    config: { harnesses: {}, ...config },
    env: { ...agentEnv(model), ...env },
  })
  onTestFinished(() => user.dispose(), 60_000)
  writeFiles(user.env.CODEX_HOME ?? join(user.home, ".codex"), { "config.toml": codexConfig(model) })
  writeFiles(user.home, {
    ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
  })

  /** Starts any program as this user, in the project folder. It is ended with the test. */
  function start(program, args, options = {}) {
    const child = spawn(program, args, { cwd: user.project, ...options, env: { ...user.env, ...options.env } })
    onTestFinished(() => void child.kill("SIGKILL"))
    return child
  }

  /** Runs a program, such as `claude`, `codex`, `acpx` or `git`, and gives its output. A failure throws. */
  async function exec(program, args, { input, ...options } = {}) {
    const { code, stdout, stderr } = await finish(start(program, args, options), input)
    if (code !== 0) throw new Error(`${program} ${args.join(" ")} exited ${code}\n${stdout}\n${stderr}`)
    return stdout
  }

  /** Waits until a chat asks for permission, and gives the request. */
  const question = async (chat) =>
    (
      await eventually(
        async () => JSON.parse((await user.run(["show", chat, "--json"])).stdout || "{}").pending?.[0],
        90_000,
      )
    ).request

  /** Waits until a chat has finished that many turns, and gives its details. */
  const afterTurn = (chat, count) =>
    eventually(async () => {
      const details = await user.json(["show", chat])
      return details.turnCount >= count && details.turn === null && details
    }, 90_000)

  return Object.assign(user, { start, exec, question, afterTurn })
}
