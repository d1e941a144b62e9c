// Two scratch users with real daemons, and a script in place of ssh that runs a command as the other.
import { expect, onTestFinished, vi } from "vitest"
import { shellQuote } from "../../src/domain/text.ts"
import { folder } from "../git/repo.ts"
import { scratchUser, scripted } from "../support/scratch.ts"
import { install, installAcpmux, relay } from "./programs.ts"

// Each test runs dozens of processes.
vi.setConfig({ testTimeout: 600_000 })

/** The options of `run` for a connection that misbehaves as relay.mjs describes. */
export const through = (fault) => ({ env: { RELAY: JSON.stringify(fault) } })

export function machine(config = {}) {
  const harnesses = { alpha: scripted("alpha", "--modes", "default") }
  const user = scratchUser({ config: { harnesses, webAskingModes: { alpha: ["default"] }, ...config } })
  onTestFinished(() => user.dispose(), 60_000)
  installAcpmux(user)
  return Object.assign(user, { repo: folder(user.project) })
}

/** Any host name leads to `to`. With `forced`, that runs in place of the command that was asked for. */
export function route(from, to, forced?) {
  const env = Object.entries<string>(to.env).map(([name, value]) => shellQuote(`${name}=${value}`))
  const command = forced === undefined ? '"$command"' : shellQuote(forced)
  // As with sshd, the command outlives a connection that is cut, and only sees its input end.
  const login = `env -i ${env.join(" ")} sh -c 'cd; exec 3<&0; sh -c "$0" <&3 & wait $!' ${command}`
  install(from, "ssh", `for command; do :; done\nexec ${relay} ${login}`)
}

/** A laptop with the chat `fix` in a dirty repository, and an empty VM. */
export async function laptopAndVm({ forced = undefined, prompt = "remember the plan", flags = [] } = {}) {
  const [laptop, vm] = [machine(), machine()]
  route(laptop, vm, forced)
  laptop.repo.init().soil()
  await laptop.ok(["run", "-a", "alpha", "--name", "fix", ...flags, prompt])
  return { laptop, vm }
}

export async function stateOf(user, name = "fix") {
  const { code, stdout } = await user.run(["show", name, "--json"])
  if (code === 4) return "absent"
  const { moving, movedTo } = JSON.parse(stdout)
  return movedTo ? "moved" : moving ? "frozen" : "live"
}

/** The chat is live on `here` alone, and its work is as `work` was. */
export async function expectOnlyOn(here, other, work) {
  const [state, otherState] = await Promise.all([stateOf(here), stateOf(other)])
  expect({ state, otherState }).toEqual({ state: "live", otherState: expect.stringMatching(/moved|absent/) })
  expect(here.repo.state()).toEqual(work)
}
