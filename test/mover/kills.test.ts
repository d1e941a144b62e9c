// SIGKILL at seeded moments of a move. The same command then leaves the chat live in one place, with its work.
import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import * as FastCheck from "effect/FastCheck"
import { expect, test } from "vitest"
import { finish } from "../support/scratch.ts"
import { expectOnlyOn, laptopAndVm, stateOf } from "./machines.ts"

const options = { timeout: 3_600_000 }
const numRuns = Number(process.env.ACPMUX_FUZZ_RUNS ?? 4)

function kill(pid) {
  if (existsSync(`/proc/${pid}`)) process.kill(pid, "SIGKILL")
}

/** Each victim gives, before the move, a way to kill it during the move. */
const theMover = () => (mover) => mover.kill("SIGKILL")
const daemonOf = (end) => async (trip) => kill.bind(null, await trip[end].daemonPid())
const usualVictims = [theMover, daemonOf("source"), daemonOf("target")]

/** The chat makes the two trips in turn, and the victims take turns too. */
async function killDuring(trips, victims, { withWork }) {
  const started = performance.now()
  for (const { user, command } of trips) await user.ok(command)
  const span = (performance.now() - started) / 2
  // Nothing happens in the first part of a run.
  const moments = FastCheck.sample(FastCheck.integer({ min: 30, max: 100 }), { seed: 7, numRuns, unbiased: true })

  for (const [round, percent] of moments.entries()) {
    const trip = trips[round % 2]
    const { user, command, source, target } = trip
    await source.ok(["send", "fix", `round ${round}.`])
    const work = withWork ? source.repo.write({ [`round-${round}`]: "1", "both.txt": `${round}` }).state() : undefined
    // The shift keeps a victim from meeting only one direction.
    const strike = await victims[(round + Math.floor(round / (2 * victims.length))) % victims.length](trip)
    const mover = user.spawn(command)
    const ended = finish(mover)
    await Promise.race([sleep((span * percent) / 100), ended])
    strike(mover)
    expect((await ended).stderr).not.toContain("bug in acpmux")
    expect(await Promise.all([stateOf(source), stateOf(target)])).not.toEqual(["live", "live"])
    await user.ok(command)
    if (withWork) await expectOnlyOn(target, source, work)
    else expect(await Promise.all([stateOf(source), stateOf(target)])).toEqual(["moved", "live"])
  }
  const { stdout } = await trips[numRuns % 2].source.ok(["log", "fix", "--json", "--kinds", "user_message"])
  const rounds = stdout
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => /round (\d+)\./.exec(line)?.[1])
  expect(rounds).toEqual(moments.map((_, round) => `${round}`))
}

test("over ssh: the mover, the endpoint or a daemon", options, async () => {
  const { laptop, vm } = await laptopAndVm({ forced: "echo $$ > pid; exec acpmux transfer-endpoint" })
  const pidFile = join(vm.home, "pid")
  function theEndpoint() {
    rmSync(pidFile, { force: true })
    return (mover) => mover.exitCode === null && existsSync(pidFile) && kill(parseInt(readFileSync(pidFile, "utf8")))
  }
  const trips = [
    { user: laptop, command: ["transfer", "fix", "--to", "vm"], source: laptop, target: vm },
    { user: laptop, command: ["transfer", "fix", "--from", "vm"], source: vm, target: laptop },
  ]
  await killDuring(trips, [...usualVictims, theEndpoint], { withWork: true })
})

test("over a socket: the mover or a daemon", options, async () => {
  const { laptop, vm } = await laptopAndVm()
  await vm.ok(["ls"])
  const trips = [
    [laptop, vm],
    [vm, laptop],
  ].map(([source, target]) => {
    const command = ["transfer", "fix", "--to", target.socket, "--cwd", target.project]
    return { user: source, command, source, target }
  })
  await killDuring(trips, usualVictims, { withWork: false })
})
