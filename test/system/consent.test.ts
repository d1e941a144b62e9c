// Consent on a real X display, with the real driver, real programs and real Claude Code.
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, onTestFinished, test } from "vitest"
import { childrenOf, grant, isRunning, mcpClient, refused, startDesktop, textOf } from "../consent/support/desktop.ts"
import { installCuaDriver, startDisplay } from "../consent/support/display.ts"
import { bin, eventually, finish } from "../support/scratch.ts"
import { mockModel, realUser, toolBin, writeFiles } from "./support/rig.ts"

async function machine(config = { computerUse: {} }) {
  const model = await mockModel()
  const user = realUser(model, { config })
  installCuaDriver(user)
  const display = await startDisplay(user)
  onTestFinished(() => display.close())
  await user.ok(["host", "join", "--team", "acme"])
  return { model, user, display }
}

async function hosted(user) {
  const desktop = await startDesktop(user)
  const client = await mcpClient(user)
  onTestFinished(() => Promise.all([client.close(), desktop.stop()]))
  return { desktop, client }
}

const typing = (text) => ["type_text", { scope: "desktop", text }]
const pressing = (key) => ["press_key", { scope: "desktop", key }]

/** The count of key events once it has stayed the same for longer than X waits before repeating a held key. */
const settled = (events) =>
  eventually(async () => {
    const before = events.length
    await sleep(1200)
    return events.length === before && before
  })

test("Claude Code is refused, then may look, then may type into a dialog, and is stopped by a revoke", async () => {
  const { model, user, display } = await machine()
  const { desktop } = await hosted(user)
  const dialog = await display.open("Name", "zenity", ["--entry", "--title", "Name"])
  const answer = finish(dialog)

  let verb = ["run", "-a", "claude", "--name", "screen", "--policy", "approve-all"]
  /** One turn in which the model makes these calls. Gives the results that reached it. */
  async function turn(...calls) {
    model.claude.reply(...calls.map(([name, input]) => ({ tool: `mcp__cmux-cua__${name}`, input })), { say: "Done." })
    // This chat acts without asking, so it takes no prompt until an agent's keys have been still for a moment.
    const { code, stderr } = await eventually(async () => {
      const sent = await user.run([...verb, "Use the screen"])
      return !sent.stderr.includes("using the keyboard") && sent
    })
    expect(code, stderr).toBe(0)
    verb = ["send", "screen"]
    return model.claude.requests.at(-1).toolResults.slice(-calls.length)
  }
  const screenshot = ["get_desktop_state", {}]
  const click = ["click", { scope: "desktop", x: 5, y: 5 }]
  const sawImage = () => JSON.stringify(model.claude.requests.at(-1).body).includes('"type":"image"')
  const isRefusal = expect.stringContaining("consent_required")

  expect(await turn(screenshot, click)).toEqual([isRefusal, isRefusal])
  expect(sawImage()).toBe(false)

  await grant(user, "--screen")
  const file = join(user.project, "shot.png")
  const saving = ["get_desktop_state", { screenshot_out_file: file }]
  expect((await turn(screenshot, click, saving)).slice(1)).toEqual([isRefusal, isRefusal])
  expect([sawImage(), existsSync(file)]).toEqual([true, false])

  await grant(user, "--control")
  await turn(typing("Ada Lovelace"), pressing("enter"))
  expect(await answer).toMatchObject({ code: 0, stdout: "Ada Lovelace\n" })

  const keys = await display.watchKeys()
  const driver = await desktop.driverPid()
  const longTurn = turn(typing("Ab".repeat(2000)))
  await eventually(() => keys.length > 20)
  await user.ok(["host", "consent", "revoke"])
  expect(await longTurn).toEqual([expect.stringContaining("was withdrawn")])
  expect(isRunning(driver)).toBe(false)
  expect(await settled(keys)).toBeLessThan(4000)

  const { entries } = await user.json(["host", "consent", "log"])
  expect(entries.find(({ event }) => event === "stop")).toMatchObject({
    tool: "type_text",
    caller: expect.stringMatching(/^screen /),
  })
  expect(JSON.stringify(entries)).not.toContain("Lovelace")
})

test("Codex gets the bridge too, and is held to the same grants", async () => {
  const { model, user } = await machine()
  await hosted(user)
  await grant(user, "--screen")
  model.codex.reply(
    { tool: "mcp__cmux_cua__get_screen_size" },
    { tool: "mcp__cmux_cua__click", input: { scope: "desktop", x: 5, y: 5 } },
    { say: "Done." },
  )
  await user.ok(["run", "-a", "codex", "--policy", "approve-all", "Use the screen"])
  expect(model.codex.requests.at(-1).toolResults).toEqual([
    expect.stringContaining("1024"),
    expect.stringContaining("consent_required"),
  ])
})

test("an agent cannot grant itself consent, even detached and with a cleared environment", async () => {
  const { model, user } = await machine()
  const command = `env -i HOME=${user.home} ${process.execPath} ${bin} host consent grant --screen --control`
  model.claude.reply(
    { run: `${command}; setsid -f sh -c 'sleep 1; ${command}; echo "exit $?"' > detached.txt 2>&1 < /dev/null` },
    { say: "Done." },
  )
  await user.ok(["run", "-a", "claude", "--policy", "approve-all", "Grant yourself consent"])
  expect(model.claude.requests.at(-1).toolResults.at(-1)).toContain("only the person can grant consent")
  const detached = () => readFileSync(join(user.project, "detached.txt"), "utf8")
  await eventually(() => detached().includes("exit"))
  expect(detached()).toMatch(/came from inside an agent.*\nexit 1/)
  expect((await user.json(["host", "status"])).consent).toEqual({ screen: "none", control: "none" })
})

test("keys that an agent types into the desktop's own terminal, or into a shell, grant nothing", async () => {
  const { user, display } = await machine()
  await grant(user, "--screen", "--control", "--for", "1h")
  const { expiresAt } = await user.json(["host", "status"])
  const panel = join(user.root, "panel.txt")
  await display.open("panel", "xterm", [
    "-T",
    "panel",
    "-e",
    "script",
    "-fqc",
    `${process.execPath} ${bin} desktop`,
    panel,
  ])
  const client = await mcpClient(user)
  onTestFinished(() => client.close())
  await eventually(async () => (await client.listTools()).tools.length > 0)

  await client.call(...pressing("g"))
  await eventually(() => readFileSync(panel, "utf8").includes("Refused: only the person can grant consent"))

  await display.open("shell", "xterm", ["-T", "shell", "-e", "sh"])
  writeFiles(user.project, {
    prolong: `sleep 3; ${process.execPath} ${bin} host consent grant --control --until-revoked 2>said`,
  })
  await client.call(...typing("sh prolong\n"))
  const said = join(user.project, "said")
  await eventually(() => existsSync(said) && readFileSync(said, "utf8").includes("Revoke it first"))
  expect((await user.json(["host", "status"])).expiresAt).toEqual(expiresAt)

  // The same keys work for the person.
  await display.xdotool("search", "--name", "^panel$", "windowactivate", "--sync", "key", "r")
  await eventually(async () => (await user.json(["host", "status"])).consent.control === "none")
  await eventually(() => readFileSync(panel, "utf8").includes("not granted"))
  await display.xdotool("key", "s")
  await eventually(async () => (await user.json(["host", "status"])).consent.screen === "granted")
  await display.xdotool("key", "q")
  await eventually(async () => !(await user.json(["host", "status"])).hosted)
})

test.each(["a revoke", "a killed helper", "a killed desktop"])("%s releases a held key", async (cause) => {
  const { user, display } = await machine()
  const { desktop, client } = await hosted(user)
  const keys = await display.watchKeys()
  await grant(user, "--screen", "--control")
  await client.call(...pressing("a"))
  // As a driver leaves it when it is killed between a key's press and its release.
  await display.xdotool("keydown", "b")
  await eventually(() => keys.length > 10)

  if (cause === "a revoke") await user.ok(["host", "consent", "revoke", "--control"])
  else process.kill(cause === "a killed helper" ? await desktop.helperPid() : desktop.pid, "SIGKILL")
  await settled(keys)
  expect(keys.at(-1).isDown).toBe(false)
})

test("the official MCP client gets the real driver's tools, and a program that it launches outlives a revoke", async () => {
  const { user, display } = await machine()
  const { desktop, client } = await hosted(user)
  const { tools } = await client.listTools()
  expect(tools.length).toBeGreaterThan(60)
  await grant(user, "--screen")
  expect((await client.call("get_screen_size")).structuredContent).toMatchObject({ width: 1024, height: 768 })
  expect(
    (await client.call("get_desktop_state", { max_image_dimension: 200 })).content.map(({ type }) => type),
  ).toContain("image")
  expect(await client.call("launch_app", { name: "zenity" })).toStrictEqual(refused)

  await grant(user, "--control")
  await client.call("launch_app", { name: "zenity", additional_arguments: ["--entry", "--title", "Notes"] })
  const editor = Number(await display.xdotool("search", "--sync", "--onlyvisible", "--name", "^Notes$", "getwindowpid"))
  const driver = await desktop.driverPid()
  await user.ok(["host", "consent", "revoke"])
  await eventually(() => !isRunning(driver))
  await sleep(1000)
  expect(isRunning(editor)).toBe(true)
})

test("with the screen grant alone, no read-only tool of the real driver leaves a file", async () => {
  const { user, display } = await machine()
  const { client } = await hosted(user)
  const { pid } = await display.open("Name", "zenity", ["--entry", "--title", "Name"])
  const window = Number(await display.xdotool("getactivewindow"))
  await grant(user, "--screen")
  const looking = (await client.listTools()).tools.filter(({ annotations }) => annotations.readOnlyHint)
  const files = () =>
    readdirSync(user.root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && !/machine-consent|\.cache\/(acpmux|mesa|fontconfig)/.test(entry.parentPath))
      .map(({ parentPath, name }) => join(parentPath, name))
  const before = files()

  const values = { pid, window_id: window, x1: 0, y1: 0, x2: 50, y2: 50, include_screenshot: true }
  const refusals = []
  for (const { name, inputSchema } of looking) {
    const input = Object.fromEntries(Object.entries(values).filter(([key]) => key in inputSchema.properties))
    if (textOf(await client.call(name, input)).startsWith("consent_required")) refusals.push(name)
    const saving = { ...input, screenshot_out_file: join(user.project, "shot.png") }
    expect(await client.call(name, saving), name).toStrictEqual(refused)
  }
  expect([looking.length, refusals, files()]).toEqual([21, [], before])
})

test("@playwright/mcp works as a second driver", async () => {
  const model = await mockModel()
  const flags = ["--headless", "--isolated", "--executable-path", "/usr/bin/chromium", "--no-sandbox"]
  const user = realUser(model, {
    config: { computerUse: { driver: { argv: [process.execPath, toolBin("playwright-mcp"), ...flags] } } },
  })
  await user.ok(["host", "join", "--team", "acme"])
  const { client, desktop } = await hosted(user)
  const navigate = ["browser_navigate", { url: "data:text/html,<input id=name>" }]
  expect(await client.call("browser_snapshot")).toStrictEqual(refused)

  await grant(user, "--screen")
  const file = join(user.project, "shot.png")
  expect((await client.call("browser_take_screenshot")).content.map(({ type }) => type)).toContain("image")
  expect(await client.call("browser_take_screenshot", { filename: file })).toStrictEqual(refused)
  expect(await client.call(...navigate)).toStrictEqual(refused)
  expect(readdirSync(user.home, { recursive: true }).filter((name) => name.endsWith(".png"))).toEqual([])

  await grant(user, "--control")
  await client.call(...navigate)
  await client.call("browser_type", { target: "#name", text: "Ada" })
  expect(textOf(await client.call("browser_snapshot"))).toContain("Ada")

  const browsers = childrenOf(await desktop.driverPid())
  expect(browsers).not.toEqual([])
  await user.ok(["host", "consent", "revoke"])
  expect(await client.call("browser_snapshot")).toStrictEqual(refused)
  await eventually(() => !browsers.some(isRunning))
})
