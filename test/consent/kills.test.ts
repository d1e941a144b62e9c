// Each party is killed or frozen, at seeded moments. No tool runs without consent, and all recovers.
import { setTimeout as sleep } from "node:timers/promises"
import { FastCheck } from "effect"
import { expect, onTestFinished, test } from "vitest"
import { eventually, scratchUser } from "../support/scratch.ts"
import { grant, isRunning, mcpClient, startDesktop, textOf, useScriptedDriver } from "./support/desktop.ts"
import { fuzzRuns } from "./support/wire.ts"

const parties = ["host", "helper", "daemon", "driver"]
const moments = FastCheck.sample(FastCheck.noBias(FastCheck.nat(40)), { seed: 4, numRuns: Math.ceil(fuzzRuns / 100) })
const timeout = 60_000 * moments.length

async function machine() {
  const user = scratchUser()
  const screen = useScriptedDriver(user)
  await user.ok(["host", "join", "--team", "acme"])
  await grant(user, "--screen")
  let desktop = await startDesktop(user)
  const client = await mcpClient(user)
  onTestFinished(async () => {
    await Promise.all([client.close(), desktop.stop()])
    await user.dispose()
  })
  const works = () => eventually(async () => !(await client.call("screenshot")).isError)
  await works()
  const pids = async () => ({
    host: desktop.pid,
    helper: await desktop.helperPid(),
    daemon: await user.daemonPid(),
    driver: await desktop.driverPid(),
  })
  async function revive(party) {
    if (party === "host") desktop = await desktop.exited.then(() => startDesktop(user))
    if (party === "daemon") await eventually(async () => (await user.run(["host", "status"])).code === 0)
    await works()
  }
  return { user, screen, client, pids, revive, works }
}

test.each(parties)("killing the %s at any moment lets no refused call through", { timeout }, async (party) => {
  const { screen, client, pids, revive } = await machine()
  for (const moment of moments) {
    const victim = (await pids())[party]
    let isTrying = true
    const trying = (async () => {
      while (isTrying) expect((await client.call("type_text", { text: "a" })).isError).toBe(true)
    })()
    await sleep(moment)
    process.kill(victim, "SIGKILL")
    await revive(party)
    isTrying = false
    await trying
  }
  expect(screen.text()).toBe("")
})

test.each(parties)("killing the %s stops an action, which is not repeated", async (party) => {
  const { user, screen, client, pids, revive } = await machine()
  await grant(user, "--control")
  const before = await pids()
  const typing = client.call("type_text", { text: `<${"x".repeat(5000)}>` })
  await eventually(() => screen.text() !== "")
  process.kill(before[party], "SIGKILL")
  expect((await typing).isError).toBe(true)
  await eventually(() => !isRunning(before.driver))

  await revive(party)
  expect(textOf(await client.call("type_text", { text: "!" }))).toBe("typed")
  expect(screen.text()).toMatch(/^<x*!$/)
  expect((await user.json(["host", "status"])).inUse).toEqual([])
})

test.each(["host", "daemon"])("freezing the %s stops an action and refuses the next, until it thaws", async (party) => {
  const { user, screen, client, pids, works } = await machine()
  await grant(user, "--control")
  const before = await pids()
  const typing = client.call("type_text", { text: "x".repeat(5000) })
  await eventually(() => screen.text() !== "")
  process.kill(before[party], "SIGSTOP")
  try {
    expect(textOf(await typing)).toContain("consent_required")
    await eventually(() => !isRunning(before.driver))
    expect(textOf(await client.call("type_text", { text: "!" }))).toBe("consent_required")
  } finally {
    process.kill(before[party], "SIGCONT")
  }
  await works()
  expect(screen.text()).toMatch(/^x+$/)
})

test.each(["helper", "driver"])("a revoke ends an action even while the %s is frozen", async (party) => {
  const { user, screen, client, pids, works } = await machine()
  await grant(user, "--control")
  const before = await pids()
  const typing = client.call("type_text", { text: "x".repeat(5000) })
  await eventually(() => screen.text() !== "")
  process.kill(before[party], "SIGSTOP")
  try {
    await user.ok(["host", "consent", "revoke", "--control"])
    await eventually(() => !isRunning(before.driver))
  } finally {
    if (isRunning(before[party])) process.kill(before[party], "SIGCONT")
  }
  expect((await typing).isError).toBe(true)
  await works()
  expect(screen.text().length).toBeLessThan(5000)
})

test("a look that waits in a frozen driver does not run after a revoke", async () => {
  const { user, client, pids } = await machine()
  const { driver } = await pids()
  process.kill(driver, "SIGSTOP")
  const looking = client.call("screenshot")
  await eventually(async () => (await user.json(["host", "status"])).inUse.length > 0)
  await user.ok(["host", "consent", "revoke"])
  expect(textOf(await looking)).toContain("consent_required")
  await eventually(() => !isRunning(driver))
})
