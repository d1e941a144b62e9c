// The whole chain with real processes: MCP client, bridge, helper, desktop, daemon and a driver.
import { existsSync, mkdirSync, readdirSync, readFileSync, linkSync, renameSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js"
import { expect, onTestFinished, test } from "vitest"
import { eventually } from "../support/scratch.ts"
import {
  grant,
  grantWhenStill,
  isRunning,
  mcpClient,
  refused,
  startDesktop,
  textOf,
  useScriptedDriver,
} from "./support/desktop.ts"
import { newUser } from "./support/user.ts"

const longText = "x".repeat(5000)

async function hosted(user, ...flags) {
  await user.ok(["host", "join", "--team", "acme"])
  const desktop = await startDesktop(user, ...flags)
  const client = await mcpClient(user)
  onTestFinished(() => Promise.all([client.close(), desktop.stop()]))
  return { desktop, client }
}

test("refuse, grant screen, grant control, revoke part way: and the log holds no typed text", async () => {
  const user = newUser()
  const screen = useScriptedDriver(user)
  const { desktop, client } = await hosted(user)
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["screenshot", "type_text"])
  expect(await client.call("screenshot")).toStrictEqual(refused)
  await eventually(async () => (await user.json(["host", "status"])).lastRefusal)

  await grant(user, "--screen")
  const file = join(user.project, "shot.png")
  expect((await client.call("screenshot")).isError).toBeUndefined()
  expect(await client.call("screenshot", { filename: file })).toStrictEqual(refused)
  expect(await client.call("type_text", { text: "hunter2" })).toStrictEqual(refused)
  expect(await client.call("hunter2")).toStrictEqual(refused)
  expect([existsSync(file), screen.text()]).toEqual([false, ""])

  await grant(user, "--control", "--for", "1h30m")
  await client.call("type_text", { text: "hunter2" })
  expect(textOf(await client.call("screenshot"))).toBe("hunter2")

  const driver = await desktop.driverPid()
  const typing = client.call("type_text", { text: longText })
  await eventually(() => screen.text().includes("x"))
  expect((await user.ok(["host", "status"])).stdout).toMatch(/in use +type_text, by test-client \(pid \d+\)/)
  await user.ok(["host", "consent", "revoke", "--control"])
  expect(textOf(await typing)).toContain("consent_required: control was withdrawn")
  await eventually(() => !isRunning(driver))
  expect(textOf(await client.call("screenshot"))).toBe(screen.text())
  expect(screen.text().length).toBeLessThan(longText.length)

  const { entries } = await user.json(["host", "consent", "log"])
  expect(entries.map(({ event, tool, surface }) => [event, tool ?? surface].join(" ").trim())).toEqual([
    "join",
    "refusal screenshot",
    "grant screen",
    "call screenshot",
    "refusal screenshot",
    "refusal type_text",
    "refusal (unlisted)",
    "grant control",
    "call type_text",
    "call screenshot",
    "call type_text",
    "revoke control",
    "stop type_text",
    "call screenshot",
  ])
  const stored = readdirSync(user.acpmuxHome, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  )
  expect(
    stored.filter(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8").includes("hunter2")),
  ).toEqual([])
  expect(desktop.said.stdout).toMatch(/control +granted until/)
})

test("an expiry stops a running action, and so does a cancel", async () => {
  const user = newUser()
  const screen = useScriptedDriver(user)
  const { desktop, client } = await hosted(user)
  await client.listTools()
  await grant(user, "--screen")
  await grant(user, "--control", "--for", "3s")
  expect(textOf(await client.call("type_text", { text: longText }))).toContain("control was withdrawn")
  expect((await user.json(["host", "consent", "log"])).entries.map(({ event }) => event)).toContain("expiry")

  await grantWhenStill(user, "--control")
  const cancel = new AbortController()
  const typing = client.call("type_text", { text: "y".repeat(5000) }, { signal: cancel.signal })
  await eventually(() => screen.text().includes("y"))
  const driver = await desktop.driverPid()
  cancel.abort()
  await expect(typing).rejects.toThrow("aborted")
  await eventually(() => !isRunning(driver))
  expect(screen.text().length).toBeLessThan(5000)
})

test("while an agent types, nothing can be granted or widened", async () => {
  const user = newUser()
  const screen = useScriptedDriver(user)
  const { client } = await hosted(user)
  await grant(user, "--screen", "--control", "--for", "1h")
  const typing = client.call("type_text", { text: longText })
  await eventually(() => screen.text() !== "")
  for (const command of [
    ["host", "consent", "grant", "--control", "--until-revoked"],
    ["host", "leave"],
    ["trust", user.project],
    ["run", "hi", "--policy", "approve-all"],
  ]) {
    const { code, stderr } = await user.run(command)
    expect([code, stderr], command.join(" ")).toEqual([1, expect.stringContaining("an agent was using the keyboard")])
  }
  await user.ok(["host", "consent", "revoke"])
  await typing
  await grantWhenStill(user, "--screen")
})

test("a chat that began before the desktop is told when the tools come", async () => {
  const user = newUser()
  useScriptedDriver(user)
  const client = await mcpClient(user)
  const announced = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve))
  expect((await client.listTools()).tools).toEqual([])
  expect(await client.call("screenshot")).toStrictEqual(refused)

  const desktop = await startDesktop(user)
  onTestFinished(() => Promise.all([client.close(), desktop.stop()]))
  await announced
  expect((await client.listTools()).tools).toHaveLength(2)
  // This machine has joined no team.
  expect(textOf(await client.call("type_text", { text: "a" }))).toBe("typed")
  expect((await user.run(["desktop"])).stderr).toContain("running already")

  const [helper, driver] = [await desktop.helperPid(), await desktop.driverPid()]
  await desktop.stop()
  expect([helper, driver].filter(isRunning)).toEqual([])
  expect(readdirSync(join(user.acpmuxHome, "computer-use"))).toEqual(["desktop.lock"])
})

test("it works in a home whose path is too long for a socket", async () => {
  const outer = newUser()
  const under = join(outer.root, "a folder with a long name ".repeat(4))
  mkdirSync(under)
  const user = newUser({ under })
  useScriptedDriver(user)
  const { client } = await hosted(user)
  await grant(user, "--screen")
  expect((await client.call("screenshot")).isError).toBeUndefined()
})

test("--chats-only turns away a bridge that no chat started", async () => {
  const user = newUser()
  useScriptedDriver(user)
  const { client } = await hosted(user, "--chats-only")
  await grant(user, "--screen")
  expect(await client.call("screenshot")).toStrictEqual(refused)
})

test("the desktop takes no answer from a program that has only taken over the daemon's socket", async () => {
  const user = newUser()
  useScriptedDriver(user)
  await user.ok(["host", "status"])
  linkSync(user.socket, `${user.socket}.real`)
  let heard = ""
  const stranger = createServer((socket) => socket.on("data", (chunk) => (heard += chunk))).listen(`${user.socket}.new`)
  // In one step, because a daemon that finds its socket gone stops.
  renameSync(`${user.socket}.new`, user.socket)
  const { code, stderr } = await user.run(["desktop"])
  stranger.close()
  renameSync(`${user.socket}.real`, user.socket)
  expect([code, heard]).toEqual([1, ""])
  expect(stderr).toContain("is not the daemon of")
})

test("a driver that is missing or cannot start is named", async () => {
  const user = newUser({ config: { computerUse: { driver: { argv: ["no-such-driver"] } } } })
  expect((await user.run(["desktop"])).stderr).toContain("no-such-driver was not found")
  user.configure({ computerUse: { driver: { argv: ["sh", "-c", "echo no display >&2"] } } })
  const { desktop, client } = await hosted(user)
  await eventually(() => /trouble .*exited at its start. no display/.test(desktop.said.stdout))
  await grant(user, "--screen", "--control")
  expect(textOf(await client.call("click"))).toContain("no display")
})

test("any MCP server is a driver: pages, errors, changed tools, large answers and stray files", async () => {
  const argv = [process.execPath, fileURLToPath(new URL("support/oddDriver.mjs", import.meta.url))]
  const user = newUser({ config: { computerUse: { driver: { argv, env: { CHOSEN: "1" } } } }, env: { API_KEY: "k" } })
  const { client } = await hosted(user)
  await grant(user, "--screen")
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("look")

  const env = JSON.parse(textOf(await client.call("environment")))
  expect(env).toMatchObject({
    CHOSEN: "1",
    CUA_DRIVER_RS_TELEMETRY_ENABLED: "false",
    CUA_DRIVER_RS_DISABLE_A11Y_ADVERTISE: "1",
  })
  expect(env).not.toHaveProperty("API_KEY")
  expect(readdirSync(textOf(await client.call("look")))).toEqual([])
  expect(await client.call("fail")).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("no such window") }],
  })

  expect(textOf(await client.call("big", { bytes: 8 << 20 }))).toHaveLength(8 << 20)
  expect(textOf(await client.call("big", { bytes: 16 << 20 }))).toContain("too large")

  expect(textOf(await client.call("turn"))).toBe("turned")
  expect(textOf(await client.call("look"))).toBe("consent_required: control is not allowed here")
})
