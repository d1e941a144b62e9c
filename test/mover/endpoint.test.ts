import { join } from "node:path"
import { expect, test } from "vitest"
import { folder } from "../git/repo.ts"
import { expectConfined, forced } from "./guest.ts"
import { laptopAndVm, machine, route, stateOf, through } from "./machines.ts"

test("a forced command takes a chat under its roots, and does nothing else", async () => {
  const { laptop, vm } = await laptopAndVm({ forced })
  const talk = async (input) => (await vm.ok(forced.split(" ").slice(1), { input })).stdout
  await expectConfined(laptop, vm, { talk })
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

test("a guard with no root is not taken for no guard", async () => {
  const user = machine()
  for (const flags of [
    ["--control", "web"],
    ["--root", ""],
  ]) {
    expect((await user.run(["transfer-endpoint", ...flags])).code).toBe(2)
  }
})
