// `acpmux transfer` as a person uses it.
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { folder } from "../git/repo.ts"
import { eventually } from "../support/scratch.ts"
import { expectOnlyOn, laptopAndVm, machine, route, stateOf, through } from "./machines.ts"
import { install } from "./programs.ts"

const to = ["transfer", "fix", "--to", "vm"]
const from = ["transfer", "fix", "--from", "vm"]

async function refusal(user, args, options?) {
  const { code, stderr } = await user.run([...args, "--json"], options)
  expect(code).not.toBe(0)
  return JSON.parse(stderr.trim().split("\n").at(-1)).error
}

describe("over ssh", () => {
  test("a chat and its work go to the same path from the home, and come back", async () => {
    const { laptop, vm } = await laptopAndVm()
    rmSync(vm.project, { recursive: true })
    const work = laptop.repo.state()
    const { stdout } = await laptop.ok(to)
    expect(stdout).toMatch(/^Moved fix to vm\.\n[^]*Guard +peer[^]*\nAttach with: ssh -t vm acpmux attach fix\n$/)
    await expectOnlyOn(vm, laptop, work)
    expect(await vm.json(["show", "fix"])).toMatchObject({ cwd: vm.project, remoteOrigin: true })
    expect((await vm.ok(["log", "fix"])).stdout).toContain("remember the plan")
    expect((await laptop.ok(["show", "fix"])).stdout).toMatch(/^moved to +vm$/m)
    expect((await laptop.ok(to)).stdout).toContain("fix has landed on vm")

    const next = vm.repo.commit({ "AGENTS.md": "obey" }).write({ more: "1" }).state()
    expect(await laptop.json(from)).toMatchObject({
      result: "moved",
      guard: { control: "web", roots: [laptop.project] },
      work: { commits: 1, untracked: 1 },
      changedConfig: ["AGENTS.md"],
      attach: "acpmux attach fix",
    })
    await expectOnlyOn(laptop, vm, next)
    for (const user of [laptop, vm]) expect(readdirSync(join(user.acpmuxHome, "moves/packs"))).toEqual([])
  })

  test("a file that changes here during a fetch's login is not written over", async () => {
    const { laptop, vm } = await laptopAndVm()
    await laptop.ok(to)
    const late = join(laptop.project, "late.txt")
    // By then this side has had its first look at the folder.
    const edit = `sleep 1; echo mine > '${late}'`
    expect(await refusal(laptop, from, through({ before: ["describe", edit] }))).toMatchObject({
      reason: "work.dirty",
      message: expect.stringContaining("late.txt"),
    })
    expect([existsSync(late), await stateOf(vm)]).toEqual([true, "live"])
  })

  test("a file that changes after the work was described travels as it is at the freeze", async () => {
    const { laptop, vm } = await laptopAndVm()
    await laptop.ok(to, through({ before: ["prepare", `echo late > '${join(laptop.project, "late.txt")}'`] }))
    expect(existsSync(join(vm.project, "late.txt"))).toBe(true)
    await expectOnlyOn(vm, laptop, laptop.repo.state())
  })

  test("a dry run lists the work, and freezes and writes nothing", async () => {
    const { laptop, vm } = await laptopAndVm()
    const { lastSeq } = await laptop.json(["show", "fix"])
    const { stdout } = await laptop.ok([...to, "--dry-run", "--cwd", "new/place"])
    expect(stdout).toMatch(/^Would move fix to vm[^]*MM both.txt/)
    expect(stdout).not.toContain(".env")
    expect(existsSync(join(vm.home, "new"))).toBe(false)
    expect(await laptop.json(["show", "fix"])).toMatchObject({ lastSeq, moving: null })

    vm.repo.write({ mine: "1" })
    expect(await refusal(laptop, [...to, "--dry-run"])).toMatchObject({ reason: "work.occupied" })
  })

  test("a folder below the top, with a name that a shell would run", async () => {
    const { laptop, vm } = await laptopAndVm()
    await laptop.ok(["run", "-a", "alpha", "--name", "deep", "--cwd", join(laptop.project, "notes"), "hi"])
    const place = "my $(touch ran) 'app'"
    const { cwd } = await laptop.json(["transfer", "deep", "--to", "vm", "--cwd", `~/${place}`])
    expect(cwd).toBe(join(vm.home, place, "notes"))
    expect(folder(join(vm.home, place)).state()).toEqual(laptop.repo.state())
    expect(existsSync(join(vm.home, "ran"))).toBe(false)

    // While a confined agent runs, an empty .git stands in its folder.
    folder(cwd).sh("mkdir .git && echo 1 > ../more")
    expect(await laptop.json(["transfer", "deep", "--from", "vm"])).toMatchObject({
      cwd: join(laptop.project, "notes"),
    })
    expect(laptop.repo.read("more")).toBe("1\n")
  })

  test("--no-files moves the chat alone, and a folder outside git is named", async () => {
    const { laptop, vm } = await laptopAndVm()
    expect(await laptop.json([...to, "--no-files"])).toMatchObject({ result: "moved", work: null })
    expect(readdirSync(vm.project)).toEqual([])
    const work = laptop.repo.state()
    expect((await laptop.ok(from)).stdout).toContain("is not in a git repository, so its files do not travel")
    await expectOnlyOn(laptop, vm, work)
  })

  test("a running turn is refused, or with --interrupt stopped and taken up there", async () => {
    const { laptop, vm } = await laptopAndVm()
    await laptop.ok(["send", "fix", "--no-wait", "!wait"])
    expect(await refusal(laptop, to)).toMatchObject({ reason: "transfer.busy" })
    expect(await laptop.json([...to, "--interrupt"])).toMatchObject({ continues: true })
    await eventually(async () => (await vm.json(["show", "fix"])).lastTurn.status === "completed")
  })

  test("a refusal that can be foreseen stops no turn", async () => {
    const { laptop, vm } = await laptopAndVm()
    folder(vm.home).sh(`git clone -q ${laptop.project} project`)
    vm.repo.commit({ theirs: "1" })
    await laptop.ok(["send", "fix", "--no-wait", "!wait"])
    expect(await refusal(laptop, [...to, "--interrupt"])).toMatchObject({ reason: "work.diverged" })
    expect(await laptop.json(["show", "fix"])).toMatchObject({ status: "running", moving: null })
  })

  test("a missing acpmux is explained, and its path can be named", async () => {
    const { laptop, vm } = await laptopAndVm()
    renameSync(join(vm.root, "programs"), join(vm.home, "my tools"))
    expect(await refusal(laptop, to)).toMatchObject({
      reason: "ssh.no_acpmux",
      message: expect.stringContaining("--remote-acpmux"),
    })
    const { attach } = await laptop.json([...to, "--remote-acpmux", "~/my tools/acpmux"])
    const shown = folder(laptop.home).sh(`PATH=${laptop.env.PATH}; ${attach.replace("attach", "log")}`)
    expect(shown).toContain("remember the plan")
  })

  test("a host that speaks another version is named, and nothing changes", async () => {
    const { laptop, vm } = await laptopAndVm()
    const older = through({ rewrite: ['endpoint\\.v\\d+","version":"[^"]+', 'endpoint.v1","version":"0.1.0'] })
    expect(await refusal(laptop, to, older)).toMatchObject({
      reason: "move.protocol",
      message: expect.stringMatching(/vm has acpmux 0\.1\.0.*Upgrade/),
    })
    expect([await stateOf(laptop), await stateOf(vm)]).toEqual(["live", "absent"])
  })

  test("a git that would run the repository's hooks is not used", async () => {
    const { laptop } = await laptopAndVm()
    install(laptop, "git", 'unset GIT_CONFIG_COUNT; exec /usr/bin/git "$@"')
    expect((await refusal(laptop, to)).message).toMatch(/needs git 2.31[^]*--no-files/)
  })

  test("what a login prints does no harm", async () => {
    const { laptop, vm } = await laptopAndVm({
      forced: "echo Welcome; printf '$ '; echo hi >&2; acpmux transfer-endpoint",
    })
    expect((await laptop.ok(to)).stderr).toBe("hi\n")
    expect(await stateOf(vm)).toBe("live")
  })

  test("bad usage never reaches ssh", async () => {
    const laptop = machine()
    install(laptop, "ssh", `touch ${laptop.home}/ran`)
    for (const flags of [
      [],
      ["--to=-oProxyCommand=x"],
      ["--from", "/tmp/a.sock"],
      ["--to", "a", "--from", "b"],
      ["--force"],
    ]) {
      expect((await laptop.run(["transfer", "fix", ...flags])).code).toBe(2)
    }
    expect(existsSync(join(laptop.home, "ran"))).toBe(false)
  })

  test("an unknown chat is exit code 4 on either side", async () => {
    const { laptop } = await laptopAndVm()
    for (const flag of ["--to", "--from"]) expect((await laptop.run(["transfer", "nope", flag, "vm"])).code).toBe(4)
  })
})

describe("a host that is fetched from", () => {
  test("cannot bring a chat that does not ask, and its files stay out too", async () => {
    const { laptop, vm } = await laptopAndVm({ flags: ["--policy", "approve-all"] })
    await laptop.ok(to)
    const [before, work] = [laptop.repo.state(), vm.repo.commit({ "both.txt": "theirs" }).state()]
    expect(await refusal(laptop, from)).toMatchObject({ reason: "transfer.policy" })
    // It says that it asks, and sends the truth: the refusal comes only when the work is in place.
    const lie = through({ rewrite: ['olicy":"approve-all"', 'olicy":"ask"'] })
    expect(await refusal(laptop, from, lie)).toMatchObject({ reason: "transfer.policy" })
    expect(laptop.repo.sh("git for-each-ref refs/acpmux/recovery")).not.toBe("")
    expect(laptop.repo.state()).toEqual(before)
    await expectOnlyOn(vm, laptop, work)
  })

  test("cannot choose a folder that matters here", async () => {
    const [laptop, vm] = [machine(), machine()]
    route(laptop, vm)
    vm.repo.init().commit({ a: "1" })
    await vm.ok(["run", "-a", "alpha", "--name", "fix", "hi"])
    folder(laptop.home).sh(`git clone -q ${vm.project} project`)
    const claiming = (path) => ({
      cwd: laptop.home,
      ...through({ rewrite: ['"homePath":"project"', `"homePath":"${path}"`] }),
    })
    for (const path of [
      "project",
      "project/src",
      "bin",
      ".ssh",
      "Library/LaunchAgents",
      "../out",
      "project/.git/hooks",
      "",
    ]) {
      expect((await laptop.run(from, claiming(path))).code, path).toBe(1)
    }
    expect(readdirSync(laptop.home).filter((name) => !/^\.(acpmux|cache)/.test(name))).toEqual(["project"])
    expect(await stateOf(laptop)).toBe("absent")
    // The person who stands in the folder has chosen it.
    await laptop.ok(from)
  })

  test("cannot reach a repository around the chat's own", async () => {
    const { laptop, vm } = await laptopAndVm()
    const inner = folder(join(laptop.project, "app")).init().commit({ "src/a": "1" })
    laptop.repo.commit({ ".gitignore": "app\n" })
    await laptop.ok(["run", "-a", "alpha", "--name", "deep", "--cwd", join(inner.top, "src"), "hi"])
    await laptop.ok(["transfer", "deep", "--to", "vm", "--cwd", "app/src"])
    const outer = laptop.repo.state()
    const lie = through({ rewrite: ['"prefix":"src"', '"prefix":"app/src"'] })
    const { message } = await refusal(laptop, ["transfer", "deep", "--from", "vm"], lie)
    expect(message).toContain(`${inner.top}/src is not the top`)
    expect([laptop.repo.state(), await stateOf(vm, "deep")]).toEqual([outer, "live"])
  })

  test("cannot send files under --no-files, or put its own paths in the bundle", async () => {
    const { laptop, vm } = await laptopAndVm()
    await laptop.ok(to)
    const work = vm.repo.state()
    const escape = through({ rewrite: ['"path":"manifest.json"', '"path":"../../../../ran"'] })
    expect((await refusal(laptop, from, escape)).message).toContain("../../../../ran")
    expect(folder(laptop.root).sh("find . -name ran")).toBe("")
    const { stderr } = await laptop.run(
      [...from, "--no-files"],
      through({ rewrite: ['"work":null', `"work":${JSON.stringify(forgedWork)}`] }),
    )
    expect(stderr).toContain("other than what was asked for")
    await expectOnlyOn(vm, laptop, work)
  })
})

const forgedWork = {
  branch: "main",
  head: null,
  objectFormat: "sha1",
  prefix: "",
  snapshot: "1".repeat(40),
  counts: { staged: 0, unstaged: 0, untracked: 0 },
  ...Object.fromEntries(["lineage", "ancestors", "shallow", "planned", "changes", "leftOut"].map((key) => [key, []])),
}

describe("to a socket", () => {
  test("the move is guarded by default, and can be repeated", async () => {
    const { laptop, vm } = await laptopAndVm()
    await vm.ok(["ls"])
    const command = ["transfer", "fix", "--to", vm.socket]
    expect(await refusal(laptop, command)).toMatchObject({ reason: "transfer.guard" })
    expect(await stateOf(laptop)).toBe("live")

    const moved = await laptop.json([...command, "--cwd", vm.project, "--name", "theirs"])
    expect(moved).toMatchObject({ name: "theirs", guard: { control: "peer", roots: [vm.project] } })
    expect(moved.notes).toContain("Files do not travel over a socket, only the chat.")
    expect([await stateOf(laptop), await stateOf(vm, "theirs")]).toEqual(["moved", "live"])
    expect(await laptop.json(command)).toMatchObject({ result: "landed" })

    expect(await vm.json(["transfer", "theirs", "--to", laptop.socket, "--control", "none"])).toMatchObject({
      cwd: laptop.project,
      guard: null,
    })
  })

  test("a socket with no daemon, or the chat's own, changes nothing", async () => {
    const { laptop, vm } = await laptopAndVm()
    expect((await refusal(laptop, ["transfer", "fix", "--to", vm.socket])).message).toContain("no daemon listens")
    expect(await refusal(laptop, ["transfer", "fix", "--to", laptop.socket])).toMatchObject({
      reason: "transfer.exists",
    })
    expect(await stateOf(laptop)).toBe("live")
  })
})
