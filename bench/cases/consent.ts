// The cost of the gate, and how soon a revoke stops typing. It needs the system tests' tools: node test/system/install.mjs
import { connect } from "node:net"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { grant, grantWhenStill, mcpClient, startDesktop } from "../../test/consent/support/desktop.ts"
import { installCuaDriver, startDisplay } from "../../test/consent/support/display.ts"
import { bin, eventually, scratchUser } from "../../test/support/scratch.ts"
import { cuaSwitches } from "../../src/layers/consent/driver/findDriver.ts"
import { bareNode, command, median, memoryOf, ms, race, report } from "../support.ts"

async function overhead(user, entry, gated) {
  const direct = await mcpClient(user, [process.execPath, bin, "cua-helper", "driver", entry], cuaSwitches)
  for (const [name, tool, runs, warmUp, goal] of [
    ["a small call, just after start", "get_cursor_position", 101, 1],
    ["a small call, after 1,500 others", "get_cursor_position", 2001, 1400, "under 2 ms"],
    ["a screenshot", "get_desktop_state", 101, 5],
  ]) {
    const calling = (client) => async () => {
      const { isError, content } = await client.call(tool)
      if (isError) throw new Error(`${tool} failed: ${content[0].text}`)
    }
    const [straight, through] = await race([calling(direct), calling(gated)], { runs, warmUp })
    const figure = `${ms(through - straight)} (${ms(through)} against ${ms(straight)} straight to the driver)`
    report(`The gate adds to ${name}`, figure, goal, through - straight < 2)
  }
  await direct.close()
}

/** From the revoke leaving for the daemon to the last key press that a window gets. */
async function revokeLatency(user, display, gated) {
  const keys = await display.watchKeys()
  const daemon = connect(user.socket)
  const replies = createInterface({ input: daemon })[Symbol.asyncIterator]()
  const lastKeys = []
  const results = []
  for (let id = 0; id < 9; id++) {
    await grantWhenStill(user, "--control")
    keys.length = 0
    const typing = gated.call("type_text", { scope: "desktop", text: "Ab".repeat(2000) })
    await eventually(() => keys.length > 40)
    const sent = performance.now()
    const params = { surface: "control", granted: false }
    daemon.write(`${JSON.stringify({ jsonrpc: "2.0", id, method: "_acpmux/machine_consent_set", params })}\n`)
    if (!(await typing).isError) throw new Error("the typing was not stopped")
    results.push(performance.now() - sent)
    await Promise.all([replies.next(), sleep(2000)])
    lastKeys.push(Math.max(0, keys.findLast(({ isDown }) => isDown).at - sent))
  }
  daemon.destroy()
  const worst = Math.max(...lastKeys)
  report("Revoke to the last key press", `${ms(median(lastKeys))}, at worst ${ms(worst)}`, "within 200 ms", worst < 200)
  report("Revoke to the agent's refusal", `${ms(median(results))}, at worst ${ms(Math.max(...results))}`)
}

async function verbs(user) {
  const verb =
    (...args) =>
    () =>
      command([process.execPath, bin, "host", ...args], { env: user.env })
  const names = ["status", "consent revoke --control", "consent log"]
  const [node, ...times] = await race([() => bareNode(user.env), ...names.map((name) => verb(...name.split(" ")))], {
    runs: 15,
  })
  for (const [index, time] of times.entries()) {
    report(
      `\`host ${names[index]}\``,
      `${ms(time)}, ${(time / node).toFixed(1)}x \`node -e 0\``,
      "within 2.5x",
      time / node <= 2.5,
    )
  }
}

export async function run() {
  const user = scratchUser({ config: { computerUse: {} } })
  const entry = installCuaDriver(user)
  const display = await startDisplay(user)
  let desktop
  let gated
  try {
    await user.ok(["host", "join", "--team", "bench"])
    await grant(user, "--screen", "--control")
    desktop = await startDesktop(user)
    gated = await mcpClient(user)
    const idle = [desktop.pid, await desktop.helperPid(), gated.pid].map((pid) => Math.round(memoryOf(pid)))
    report("Memory of the desktop, the helper and a bridge", `${idle.join(", ")} MiB`)
    await overhead(user, entry, gated)
    await revokeLatency(user, display, gated)
    await verbs(user)
  } finally {
    await Promise.all([gated?.close(), desktop?.stop()])
    await display.close()
    await user.dispose()
  }
}
