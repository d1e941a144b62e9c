// However a move is cut short, the same command then leaves the chat live in one place, with its work.
import { once } from "node:events"
import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import * as FastCheck from "effect/FastCheck"
import { expect, test } from "vitest"
import { eventually, finish } from "../support/scratch.ts"
import { cutAtEachPhase, expectOnlyOn, laptopAndVm, machine, route, stateOf, through } from "./machines.ts"
import { install } from "./programs.ts"

const to = ["transfer", "fix", "--to", "vm"]
const from = ["transfer", "fix", "--from", "vm"]
const long = 3_600_000

test("the connection is cut at each phase", { timeout: long }, async () => {
  const { laptop, vm } = await laptopAndVm()
  await cutAtEachPhase(laptop, vm)
})

test("a cut connection resumes from what has arrived, in both directions", async () => {
  const { laptop, vm } = await laptopAndVm()
  const countTo = join(laptop.root, "count")
  for (const [command, source, target] of [
    [to, laptop, vm],
    [from, vm, laptop],
  ]) {
    source.repo.sh("head -c 12000000 /dev/urandom > noise")
    expect((await laptop.run(command, through({ afterBytes: 10e6 }))).stderr).toContain("Run the same command again")
    expect(await stateOf(source)).toBe("frozen")
    await source.killDaemon()
    expect((await laptop.json(command, through({ countTo }))).resumedBytes).toBeGreaterThan(4e6)
    expect(Number(readFileSync(countTo, "utf8"))).toBeLessThan(8e6)
    await expectOnlyOn(target, source, source.repo.state())
  }
})

test("what arrived and was then damaged is sent again", async () => {
  const { laptop, vm } = await laptopAndVm()
  await laptop.run(to, through({ cutAt: "land" }))
  vm.repo.sh("for log in ../.acpmux/transfers/in-*/bundle/events/*; do printf '!' | dd conv=notrunc of=$log; done")
  await laptop.ok(to)
  await expectOnlyOn(vm, laptop, laptop.repo.state())
})

test.each(["read-tree -m -u", "read-tree --reset -i --no-recurse-submodules", "update-ref -m", "ls-tree -r -z"])(
  "the mover is killed while the work lands, after git %s",
  async (step) => {
    const { laptop, vm } = await laptopAndVm()
    await laptop.ok(to)
    const [before, work] = [laptop.repo.state(), vm.repo.commit({ "both.txt": "new" }).write({ more: "1" }).state()]
    const killer = `case "$*" in "${step}"*) [ -n "$KILL" ] && [ -n "$(ls ~/.acpmux/moves/landings)" ] && kill -9 $PPID;; esac`
    install(laptop, "git", `/usr/bin/git "$@"; code=$?\n${killer}\nexit $code`)
    expect((await laptop.run(from, { env: { KILL: "1" } })).code).toBeNull()
    expect(laptop.repo.state()).not.toEqual(before)

    await laptop.ok([...from, "--cancel"])
    expect(laptop.repo.state()).toEqual(before)
    await expectOnlyOn(vm, laptop, work)
    await laptop.run(from, { env: { KILL: "1" } })
    await laptop.ok(from)
    await expectOnlyOn(laptop, vm, work)
  },
)

test("the mover, or a daemon, is killed at seeded moments", { timeout: long }, async () => {
  const { laptop, vm } = await laptopAndVm()
  const started = performance.now()
  await laptop.ok(to)
  await laptop.ok(from)
  const span = (performance.now() - started) / 2
  const numRuns = Number(process.env.ACPMUX_FUZZ_RUNS ?? 16)
  const kills = FastCheck.sample(FastCheck.tuple(FastCheck.nat(1000), FastCheck.nat(3)), {
    seed: 7,
    numRuns,
    unbiased: true,
  })
  for (const [round, [moment, victim]] of kills.entries()) {
    const [command, source, target] = round % 2 === 0 ? [to, laptop, vm] : [from, vm, laptop]
    await source.ok(["send", "fix", `round ${round}.`])
    const work = source.repo.write({ [`round-${round}`]: "1", "both.txt": `${round}` }).state()
    const daemon = victim < 2 ? await [source, target][victim].daemonPid() : undefined
    const mover = laptop.spawn(command)
    const ended = finish(mover)
    await sleep((span * (300 + 0.7 * moment)) / 1000)
    if (daemon === undefined) mover.kill("SIGKILL")
    else process.kill(daemon, "SIGKILL")
    await ended
    expect(await Promise.all([stateOf(source), stateOf(target)])).not.toEqual(["live", "live"])
    await laptop.ok(command)
    await expectOnlyOn(target, source, work)
  }
  const { stdout } = await (numRuns % 2 === 0 ? laptop : vm).ok(["log", "fix"])
  for (const round of kills.keys()) expect(stdout).toContain(`round ${round}.`)
})

test("two movers race for one chat", async () => {
  const { laptop, vm } = await laptopAndVm()
  await Promise.all([laptop.run(to), laptop.run(to), sleep(300).then(() => laptop.run(to))])
  await laptop.ok(to)
  await expectOnlyOn(vm, laptop, laptop.repo.state())
})

test("Ctrl-C calls the move off, and leaves no folder behind", async () => {
  const { laptop, vm } = await laptopAndVm()
  rmSync(vm.project, { recursive: true })
  const mover = laptop.spawn(to, { detached: true, ...through({ cutAt: "land", stall: true }) })
  await once(mover.stderr, "readable")
  process.kill(-mover.pid, "SIGINT")
  expect(await finish(mover)).toMatchObject({ code: 130, stderr: expect.stringContaining("Called off") })
  await expectOnlyOn(laptop, vm, laptop.repo.state())
  expect(() => vm.repo.files()).toThrow("ENOENT")
})

test("--cancel gives the chat back, unless it had landed", async () => {
  const { laptop, vm } = await laptopAndVm()
  const work = laptop.repo.state()
  await laptop.run(to, through({ cutAt: "land" }))
  expect(await laptop.json([...to, "--cancel"])).toMatchObject({ result: "cancelled" })
  await expectOnlyOn(laptop, vm, work)

  await laptop.run(to, through({ cutAt: "land", isDelivered: true }))
  expect((await laptop.run(from)).stderr).toContain("earlier move to vm was never settled")
  expect(await laptop.json([...to, "--cancel"])).toMatchObject({ result: "landed" })
  await expectOnlyOn(vm, laptop, work)
})

test("a move that may have landed is never taken up towards another machine", async () => {
  const { laptop, vm } = await laptopAndVm()
  await laptop.run(to, through({ cutAt: "land", isDelivered: true }))
  await eventually(async () => (await stateOf(vm)) === "live")
  const rebuilt = machine()
  route(laptop, rebuilt)
  for (const flags of [[], ["--cancel"]])
    expect((await laptop.run([...to, ...flags])).stderr).toContain("--cancel --force")
  expect([await stateOf(laptop), await stateOf(rebuilt)]).toEqual(["frozen", "absent"])

  await laptop.ok(["transfer", "fix", "--cancel", "--force"])
  await laptop.ok(to)
  await expectOnlyOn(rebuilt, laptop, laptop.repo.state())
})
