// A real desktop, helper and bridge for a scratch user. Tests and the benchmark share it.
import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { processEntry } from "../../../src/layers/system/processTable.ts"
import { bin, eventually } from "../../support/scratch.ts"

export const isRunning = (pid) => processEntry(pid) !== undefined

export function childrenOf(pid) {
  const pids = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number)
  return pids.filter(isRunning)
}

function argvOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0")
  } catch {
    return []
  }
}

/** Points the user's config at the scripted driver. Gives its screen. */
export function useScriptedDriver(user, config = {}) {
  const path = join(user.root, "screen")
  writeFileSync(path, "")
  const argv = [process.execPath, bin, "cua-helper", "scripted-driver", path]
  user.configure({ ...config, computerUse: { driver: { argv } } })
  return { argv, text: () => readFileSync(path, "utf8") }
}

export async function startDesktop(user, ...flags) {
  const child = user.spawn(["desktop", ...flags])
  const exited = once(child, "exit")
  const said = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (said[name] += chunk))
  await eventually(() => said.stdout.includes("Hosting") || child.exitCode !== null)
  if (child.exitCode !== null) throw new Error(`acpmux desktop exited ${child.exitCode}\n${said.stderr}`)
  const helperPid = () => eventually(() => childrenOf(child.pid).find((pid) => argvOf(pid).at(-2) === "cua-helper"))
  const isDriver = (pid) => !argvOf(pid).includes("release-input")
  return {
    pid: child.pid,
    said,
    exited,
    helperPid,
    driverPid: () => eventually(async () => childrenOf(await helperPid()).find(isDriver)),
    async stop() {
      child.kill("SIGCONT")
      child.kill("SIGTERM")
      await exited
    },
  }
}

/** The official MCP client, on `acpmux cua-mcp` unless another server is named. */
export async function mcpClient(user, [command, ...args] = [process.execPath, bin, "cua-mcp"], env = {}) {
  const client = new Client({ name: "test-client", version: "1" })
  const transport = new StdioClientTransport({
    command,
    args,
    env: { ...user.env, ...env },
    cwd: user.project,
    stderr: "ignore",
  })
  await client.connect(transport)
  const call = (name, input = {}, options) => client.callTool({ name, arguments: input }, undefined, options)
  return Object.assign(client, { call, pid: transport.pid })
}

export const textOf = ({ content }) => content.map(({ text }) => text ?? "").join("")

export const refused = { content: [{ type: "text", text: "consent_required" }], isError: true }

export const grant = (user, ...flags) => user.ok(["host", "consent", "grant", ...flags])

/** A grant is refused until an agent's keys have been still for a moment. */
export const grantWhenStill = (user, ...flags) =>
  eventually(async () => (await user.run(["host", "consent", "grant", ...flags])).code === 0)
