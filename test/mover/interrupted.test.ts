// However a move is cut short, the same command then leaves the chat live in one place, with its work.
import { once } from "node:events"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, test } from "vitest"
import { eventually, finish } from "../support/scratch.ts"
import { expectOnlyOn, laptopAndVm, machine, route, stateOf, through } from "./machines.ts"
import { install } from "./programs.ts"

const to = ["transfer", "fix", "--to", "vm"]
const from = ["transfer", "fix", "--from", "vm"]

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

test("two movers race for one chat", async () => {
  const { laptop, vm } = await laptopAndVm()
  await Promise.all([laptop.run(to), laptop.run(to), sleep(300).then(() => laptop.run(to))])
  await laptop.ok(to)
  await expectOnlyOn(vm, laptop, laptop.repo.state())
})

test("Ctrl-C calls the move off, and leaves no folder behind", async () => {
  const { laptop, vm } = await laptopAndVm()
  const mover = laptop.spawn([...to, "--cwd", "project/new/place"], {
    detached: true,
    ...through({ cutAt: "land", stall: true }),
  })
  await once(mover.stderr, "readable")
  process.kill(-mover.pid, "SIGINT")
  expect(await finish(mover)).toMatchObject({ code: 130, stderr: expect.stringContaining("Called off") })
  await expectOnlyOn(laptop, vm, laptop.repo.state())
  expect(readdirSync(vm.project)).toEqual([])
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
