// The editor settings and the unit, as docs/integrations.md prints them.
import { once } from "node:events"
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { framesIn } from "../acp/schema.ts"
import { bin, eventually } from "../support/scratch.ts"
import { mockModel, realUser, toolBin, writeFiles } from "./support/rig.ts"

const page = readFileSync(new URL("../../docs/integrations.md", import.meta.url), "utf8")
const block = (language) => new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``).exec(page)[1]

test("the unit is valid, its command serves the editor's, and it stops cleanly", async () => {
  const user = realUser(await mockModel())
  const unit = block("ini")
  const setting = (name) => new RegExp(`^${name}=(.*)`, "m").exec(unit)[1].replaceAll("%h", user.home)
  writeFiles(user.root, { "acpmux.service": unit })
  // It exits with 0 after a misspelt key, so its output counts.
  const verify = 'XDG_RUNTIME_DIR="$TMPDIR" systemd-analyze --user verify "$0" 2>&1'
  expect(await user.exec("sh", ["-c", verify, join(user.root, "acpmux.service")])).not.toContain("acpmux.service")

  const installed = join(user.home, ".local/bin")
  mkdirSync(installed, { recursive: true })
  const programs = { node: process.execPath, acpmux: bin, "claude-agent-acp": toolBin("claude-agent-acp") }
  for (const [name, target] of Object.entries(programs)) symlinkSync(target, join(installed, name))
  const env = { PATH: setting("Environment").replace("PATH=", "") }
  const [program, ...args] = setting("ExecStart").split(" ")
  const daemon = user.start(program, args, { env, cwd: user.home, stdio: "ignore" })
  await eventually(() => existsSync(user.socket))

  const [editor] = Object.values(JSON.parse(block("json")).agent_servers)
  const input = [
    { id: 0, method: "initialize", params: { protocolVersion: 1, clientCapabilities: {} } },
    { id: 1, method: "session/new", params: { cwd: user.project, mcpServers: [] } },
  ]
    .map((request) => `${JSON.stringify({ jsonrpc: "2.0", ...request })}\n`)
    .join("")
  const answers = framesIn(await user.exec(editor.command, editor.args, { env, input }))
  const { sessionId } = answers.find(({ id }) => id === 1).result
  expect((await user.ok(["send", sessionId, "Hello."])).stdout).toBe("Done.\n")
  expect(await user.daemonPid()).toBe(daemon.pid)

  const agent = readFileSync(`/proc/${daemon.pid}/task/${daemon.pid}/children`, "utf8").trim()
  expect(agent).toMatch(/^\d+$/)
  daemon.kill("SIGTERM")
  expect(await once(daemon, "exit")).toEqual([0, null])
  expect([user.socket, `/proc/${agent}`].filter(existsSync)).toEqual([])
})
