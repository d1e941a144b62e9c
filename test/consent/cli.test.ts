// `host`, and what `doctor` and `demo` say of consent, through the built CLI.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { bin, eventually } from "../support/scratch.ts"
import { grant, useScriptedDriver } from "./support/desktop.ts"
import { newUser } from "./support/user.ts"

async function findings(user) {
  const found = JSON.parse((await user.run(["doctor", "--json"])).stdout).findings
  return Object.fromEntries(found.map((finding) => [finding.subject, finding]))
}

test("host names a wrong argument, grants for as long as it is told, and keeps its files private", async () => {
  const user = newUser()
  for (const [flags, cause] of [
    ["", "say what to grant"],
    ["--screen --for 10", "such as 90s"],
    ["--screen --for 367d", "--until-revoked"],
    ["--screen --for 1h --until-revoked", "cannot be used with"],
  ]) {
    const { code, stderr } = await user.run(["host", "consent", "grant", ...flags.split(" ").filter(Boolean)])
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)])
  }
  const { consent, expiresAt } = await user.json(["host", "consent", "grant", "--control", "--for", "1h30m"])
  expect(expiresAt.control - Number(consent.grantedAt)).toBe(5_400_000)
  expect((await user.ok(["host", "status"])).stdout).toContain("but it needs screen too")
  expect((await grant(user, "--screen", "--until-revoked")).stdout).toContain("granted until revoked")

  const folder = join(user.acpmuxHome, "machine-consent")
  const modeOf = (name) => statSync(join(folder, name)).mode & 0o777
  expect([modeOf(""), ...new Set(readdirSync(folder).map(modeOf))]).toEqual([0o700, 0o600])
  expect((await user.ok(["host", "leave"])).stdout).toContain("allowed without asking")
})

test("doctor says how to install the driver, starts the one that is chosen, and names a damaged store", async () => {
  const user = newUser({ config: { harnesses: {} } })
  expect((await findings(user)).driver).toMatchObject({
    state: "missing",
    fix: expect.stringMatching(/^npm install --prefix .* @trycua\/cua-driver@/),
  })

  user.configure({ harnesses: {}, computerUse: { driver: { argv: ["sh", "-c", "echo no display >&2"] } } })
  expect((await findings(user)).driver).toMatchObject({ state: "fault", detail: expect.stringContaining("no display") })

  useScriptedDriver(user, { harnesses: {} })
  await user.ok(["host", "join", "--team", "acme"])
  const damaged = join(user.acpmuxHome, "machine-consent", "enrolled.json")
  writeFileSync(damaged, "{")
  const { driver, consent } = await findings(user)
  expect(driver).toMatchObject({ state: "ok", detail: expect.stringContaining("2 tools") })
  expect(consent).toMatchObject({ state: "fault", detail: expect.stringContaining(damaged) })

  await user.ok(consent.fix.split(" ").slice(1))
  expect((await findings(user)).consent).toMatchObject({ state: "ok", detail: "required by acme" })
  expect(existsSync(`${damaged}.damaged`)).toBe(true)
})

test("the demo refuses, grants and revokes, and leaves nothing behind", async () => {
  const user = newUser()
  const { stdout } = await user.ok(["demo", "consent"])
  expect(stdout).toMatch(/-> consent_required\n.*only the person.*-> typed\n.*stopped part way/s)
  expect(stdout.match(/error:/g)).toHaveLength(1)
  expect(readdirSync(user.env.TMPDIR).filter((name) => name.startsWith("acpmux-demo"))).toEqual([])
})

test("on a terminal, a revoke is stored before the desktop quits, even if it has to start the daemon", async () => {
  const user = newUser()
  useScriptedDriver(user)
  const terminal = spawn("script", ["-qec", `${process.execPath} ${bin} desktop`, "/dev/null"], { env: user.env })
  onTestFinished(() => void terminal.kill())
  const exited = once(terminal, "exit")
  let shown = ""
  terminal.stdout.on("data", (chunk) => (shown += chunk))
  async function after(action, expected) {
    shown = ""
    await action()
    await eventually(() => expected.test(shown))
  }
  await eventually(() => shown.includes("q quit"))
  await after(() => terminal.stdin.write("g"), /control +granted until/)
  await after(() => user.ok(["daemon", "stop"]), /not answering/)
  await after(() => terminal.stdin.write("r"), /Revoked|not granted/)
  terminal.stdin.write("q")
  expect((await exited)[0]).toBe(0)
  expect((await user.json(["host", "status"])).consent).toMatchObject({ screen: "none", control: "none" })
})
