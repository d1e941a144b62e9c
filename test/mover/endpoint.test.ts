import { mkdirSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import * as FastCheck from "effect/FastCheck"
import { expect, test } from "vitest"
import { folder } from "../git/repo.ts"
import { finish } from "../support/scratch.ts"
import { expectConfined, forced } from "./guest.ts"
import { laptopAndVm, machine, route, stateOf, through } from "./machines.ts"

test("a forced command takes a chat under its roots, and does nothing else", async () => {
  const { laptop, vm } = await laptopAndVm({ forced })
  const talk = async (input) => (await vm.ok(forced.split(" ").slice(1), { input })).stdout
  await expectConfined(laptop, vm, { talk })
})

test("a guest is not told to attach with a key that cannot", async () => {
  const { laptop, vm } = await laptopAndVm({ forced })
  mkdirSync(join(vm.home, "inbox"))
  const { stdout } = await laptop.ok(["transfer", "fix", "--to", "vm", "--cwd", "inbox/app"])
  expect(stdout).toMatch(/\nIts owner there attaches with: acpmux attach fix\n$/)
})

test.each([
  ["whose top is above the root", "git init -q && mkdir -p inbox", "project/inbox", "project/inbox"],
  [
    "that a .git file borrows from outside",
    "git init -q && mkdir ../inbox && echo gitdir: $PWD/.git > ../inbox/.git",
    "inbox",
    "inbox",
  ],
])("it does not release a repository %s", async (_, script, root, cwd) => {
  const [guest, owner] = [machine(), machine()]
  route(guest, owner, `acpmux transfer-endpoint --root ~/${root}`)
  owner.repo.write({ secret: "1" }).sh(`${script} && git add secret && git commit -qm secret`)
  await owner.ok(["run", "-a", "alpha", "--name", "fix", "--cwd", join(owner.home, cwd), "hi"])
  const { stderr } = await guest.run(["transfer", "fix", "--from", "vm", "--cwd", "."])
  expect(stderr).toContain("reaches outside the folders")
  expect([await stateOf(owner), folder(guest.project).files()]).toEqual(["live", []])
})

test("it lets no one end a move that goes elsewhere", async () => {
  const { laptop } = await laptopAndVm()
  await laptop.run(["transfer", "fix", "--to", "vm"], through({ cutAt: "land", isDelivered: true }))
  const guest = machine()
  route(guest, laptop, "acpmux transfer-endpoint --root ~/project")
  expect((await guest.run(["transfer", "fix", "--from", "laptop", "--cancel"])).stderr).toContain("a move to vm")
  expect(await stateOf(laptop)).toBe("frozen")
})

test.each(["receive", "land"])("it writes nothing through a link that appears before %s", async (step) => {
  const { laptop, vm } = await laptopAndVm({ forced })
  mkdirSync(join(vm.home, "inbox"))
  const swap = through({ before: [step, `cd ${vm.home}/inbox && rm -rf a && ln -s ../project a`] })
  const { stderr } = await laptop.run(["transfer", "fix", "--to", "vm", "--cwd", "inbox/a/app"], swap)
  expect(stderr).toContain("has come to lead somewhere else")
  expect([readdirSync(vm.project), await stateOf(laptop)]).toEqual([[], "live"])
})

test("a move whose bytes are damaged or cut off lands whole or not at all", { timeout: 3_600_000 }, async () => {
  const { laptop, vm } = await laptopAndVm({ forced })
  const [inbox, recordTo, work] = [join(vm.home, "inbox"), join(laptop.root, "recording"), laptop.repo.state()]
  mkdirSync(inbox)
  await laptop.ok(["transfer", "fix", "--to", "vm", "--cwd", "inbox/app"], through({ recordTo }))
  const recording = readFileSync(recordTo, "latin1")
  const [, transferId] = [...recording.matchAll(/"transferId":"([^"]+)"/g)].at(-1)
  const sessionId = (await vm.json(["show", "fix"])).sessionId
  const [, lastId] = [...recording.matchAll(/"id":(\d+),/g)].at(-1)
  let replays = 0

  /** Gives whether the chat landed. */
  async function replay(changes, end) {
    await vm.run(["rm", sessionId])
    folder(inbox).sh("rm -rf ./*")
    const input = Buffer.from(recording.replaceAll(transferId, `${++replays}`.padStart(36, "0")), "latin1")
    for (const [at, value] of changes) input[at] = value
    const endpoint = vm.spawn(forced.split(" ").slice(1))
    endpoint.stdin.on("error", () => {}).write(input.subarray(0, end))
    // The end of the input stops pages that wait, so it comes after the last answer, if there is to be one.
    const answers = createInterface(endpoint.stdout)
    const landed = new Promise((done) => answers.on("line", (line) => line.includes(`"id":${lastId},`) && done(line)))
    await Promise.race([landed, ...(changes.length > 0 ? [sleep(2000)] : [])])
    answers.close()
    const { code, stderr } = await finish(endpoint)
    expect({ code, stderr, outside: readdirSync(vm.project) }).toEqual({ code: 0, stderr: "", outside: [] })
    const [chat] = (await vm.json(["ls"])).sessions
    if (chat === undefined) expect(folder(inbox).files()).toEqual([])
    else expect(folder(chat.cwd).state()).toMatchObject({ head: work.head, staged: work.staged })
    return chat !== undefined
  }

  expect(await replay([], recording.length)).toBe(true)
  const position = FastCheck.nat(recording.length - 1)
  const changes = FastCheck.array(FastCheck.tuple(position, FastCheck.nat(255)), { minLength: 1, maxLength: 2 })
  const end = FastCheck.option(position, { nil: undefined, freq: 2 })
  const numRuns = Number(process.env.ACPMUX_FUZZ_RUNS ?? 6)
  for (const damage of FastCheck.sample(FastCheck.tuple(changes, end), { seed: 6, numRuns, unbiased: true })) {
    await replay(...damage)
  }
})

test("a guard with no root is not taken for no guard", async () => {
  const user = machine()
  for (const flags of [
    ["--control", "web"],
    ["--root", ""],
  ]) {
    expect((await user.run(["transfer-endpoint", ...flags])).code).toBe(2)
  }
})
