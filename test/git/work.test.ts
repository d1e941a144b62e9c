import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import { describe, expect, test } from "vitest"
import { prepareArrival } from "../../src/layers/git/arrive.ts"
import { undoCheckout } from "../../src/layers/git/checkout.ts"
import { describeWork } from "../../src/layers/git/describe.ts"
import { inspectDestination, stockOf } from "../../src/layers/git/destination.ts"
import { writeLineage } from "../../src/layers/git/objects.ts"
import { packWork } from "../../src/layers/git/pack.ts"
import { repositoryAt } from "../../src/layers/git/repository.ts"
import { scratchHome } from "./home.ts"
import { folder } from "./repo.ts"

function setUp(initFlags = "") {
  const { home, layer } = scratchHome()
  const run = (effect) => Effect.runPromise(Effect.provide(Effect.scoped(effect), layer))
  const packFile = join(home, "work.pack")
  const carrying = (from, to, { sessionId = "chat", tamper = (delivery) => delivery, meanwhile = () => {} } = {}) =>
    Effect.gen(function* () {
      const repository = yield* repositoryAt(from.top)
      const described = yield* describeWork(repository, { cwd: from.top, sessionId })
      const inspected = yield* inspectDestination(to.top, described.work, sessionId)
      const stock = yield* stockOf(inspected, described.work)
      meanwhile()
      const { work } = yield* describeWork(repository, { cwd: from.top, sessionId }, described)
      const pack = yield* packWork(repository, work, stock, packFile)
      yield* writeLineage(repository, sessionId, work)
      const arrival = yield* prepareArrival(
        tamper({ top: to.top, sessionId, work, pack, packFile, inspected, isTrusted: false }),
      )
      yield* Effect.onError(arrival.apply, () => Effect.orDie(undoCheckout(arrival.checkout)))
      yield* writeLineage(yield* repositoryAt(to.top), sessionId, work)
      return { ...arrival, work, pack }
    })
  const here = folder(join(home, "my project")).init(initFlags)
  const there = folder(join(home, "far: away/project"))
  return {
    home,
    here,
    there,
    run,
    clone: (flags = "") => folder(home).sh(`git clone -q ${flags} "file://${here.top}" "${there.top}"`),
    carry: (...args) => run(carrying(...args)),
    /** The refusal, after checking that it changed nothing. */
    async refused(from, to, options) {
      const look = () => (existsSync(join(to.top, ".git")) ? [to.files(), to.state(), to.sh("git branch")] : [])
      const before = look()
      const refusal = await run(Effect.flip(carrying(from, to, options)))
      expect(look()).toEqual(before)
      return refusal
    },
  }
}

const unignored = (repo) => repo.files().filter((file) => !file.startsWith("/.env "))

function expectSame(a, b) {
  expect(b.state()).toEqual(a.state())
  expect(unignored(b)).toEqual(unignored(a))
}

describe("the work arrives", () => {
  test.each(["sha1", "sha256"])("whole in a missing folder, and the source is not changed (%s)", async (format) => {
    const { here, there, carry } = setUp(`--object-format=${format}`)
    here.soil().sh("git config secret.token abc && touch .git/hooks/pre-commit && git branch -m fix/lögin")
    const look = () => [here.state(), here.files(), readFileSync(join(here.top, ".git/index"))]
    const before = look()
    await carry(here, there)
    expect(look()).toEqual(before)
    // Plumbing takes a file for changed unless the index has its timestamp.
    expect(there.sh("git diff-files --name-only")).not.toContain(".gitignore")
    expectSame(here, there)
    expect(there.sh("git log --format=%s && git fsck --no-dangling")).toBe("change")
    expect([".env", ".git/hooks/pre-commit"].filter((path) => existsSync(join(there.top, path)))).toEqual([])
    expect(there.read(".git/config")).not.toContain("secret")
  })

  test("back where the chat left it, with only the new objects, and a recovery ref", async () => {
    const { here, there, carry } = setUp()
    here.sh("head -c 300000 /dev/urandom > big")
    here.soil()
    expect((await carry(here, there)).pack.size).toBeGreaterThan(300_000)
    there.commit({ "CLAUDE.md": "obey", "both.txt": "done\n" }).write({ more: "x", ".claude/settings.json": "{}" })

    const { pack, steering, recoveryRef } = await carry(there, here)
    expectSame(there, here)
    expect(pack).toMatchObject({ commits: 1, size: expect.toSatisfy((size) => size < 3000) })
    expect(steering).toEqual([".claude/settings.json", "CLAUDE.md"])
    expect(here.sh(`git show ${recoveryRef}:both.txt ${recoveryRef}~:both.txt`)).toBe("unstaged\nstaged")
    expect(here.read(".env")).toBe("SECRET")
  })

  test("back by way of a third machine", async () => {
    const { home, here, there, carry } = setUp()
    const third = folder(join(home, "third"))
    await carry(here.soil(), there)
    await carry(there.write({ second: "2" }), third)
    await carry(third.write({ third: "3" }), here)
    expectSame(third, here)
  })

  test("in a clean clone that is on another branch", async () => {
    const { here, there, carry, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    there.commit({ theirs: "kept" })
    here.sh("git checkout -qb fix")
    await carry(here.soil(), there)
    expectSame(here, there)
    expect(there.sh("git show main:theirs")).toBe("kept")
  })

  test("before the first commit, and with a detached HEAD", async () => {
    const { here, there, carry } = setUp()
    here.write({ staged: "1", untracked: "2" }).sh("git add staged")
    await carry(here, there)
    expectSame(here, there)
    there.commit({}).sh("git checkout -q --detach")
    await carry(there, here)
    expectSame(there, here)
  })

  test("from a linked worktree and into one", async () => {
    const { home, here, there, carry, clone } = setUp()
    here.commit({ a: "1" }).sh("git worktree add -q -b fix ../linked")
    clone()
    there.sh("git worktree add -q -b idle ../linked")
    const [from, to] = [folder(join(home, "linked")), folder(join(there.top, "../linked"))]
    await carry(from.soil(), to)
    expectSame(from, to)
    expect(there.state()).toMatchObject({ branch: "refs/heads/main", status: "" })
  })

  test("from a shallow clone", async () => {
    const { home, here, there, carry, clone } = setUp()
    here.commit({ a: "1" }).commit({ a: "2" })
    clone("--depth 1")
    const third = folder(join(home, "third"))
    await carry(there.soil(), third)
    expectSame(there, third)
    await carry(third, here)
    expectSame(third, here)
    expect(here.sh("git rev-list --count HEAD")).toBe("3")
  })

  test("in a partial clone, with no fetch", async () => {
    const { here, there, carry, clone } = setUp()
    here.commit({ a: "1" }).commit({ a: "2" }).sh("git config uploadpack.allowFilter true")
    clone("--filter=blob:none")
    await carry(here.soil(), there)
    expectSame(here, there)
    await carry(there.commit({ b: "1" }), here)
    expectSame(there, here)
  })

  test("as it is at the freeze, not as it was first described", async () => {
    const { here, there, carry } = setUp()
    here.commit({ a: "1" }).write({ a: "2", b: "2" })
    for (const script of ["printf 3 > a", "chmod +x b", "git add a", "git commit -qm a", "git switch -qc next"]) {
      here.sh("sleep 0.03")
      await carry(here, there, { meanwhile: () => here.sh(`${script} && sleep 0.03`) })
      expectSame(here, there)
      await carry(there, here)
    }
  })

  test("and a file that the other side began to ignore is not deleted", async () => {
    const { here, there, carry } = setUp()
    await carry(here.commit({ "keys.txt": "tracked" }).write({ "notes.txt": "untracked" }), there)
    there.sh("git rm -q --cached keys.txt")
    await carry(there.commit({ ".gitignore": "*.txt\n" }), here)
    expectSame(there, here)
    expect([here.read("keys.txt"), here.read("notes.txt")]).toEqual(["tracked", "untracked"])
  })

  test("again and again when only one machine ignores a file", async () => {
    const { here, there, carry, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    there.write({ ".git/info/exclude": "local.json\n" })
    await carry(here.write({ "local.json": "{}" }), there)
    await carry(there, here)
    await carry(here, there)
    expect([here.read("local.json"), there.read("local.json")]).toEqual(["{}", "{}"])
  })

  test("and what cannot travel is named", async () => {
    const { home, here, there, carry } = setUp()
    folder(join(home, "library")).init().commit({ a: "1" })
    here.sh("git -c protocol.file.allow=always submodule -q add ../library vendor")
    here.commit({ ".gitattributes": "*.psd filter=lfs\n", "art.psd": "pointer" }).write({ "vendor/a": "2" })
    folder(join(here.top, "nested")).init().commit({ b: "1" })
    const notes = (await carry(here, there)).work.leftOut.join("\n")
    expect(notes).toMatch(/stay behind:\n {2}vendor\n {2}nested\/\nLFS objects do not travel.*\n {2}art.psd$/)
    here.sh("git update-index --assume-unchanged .gitmodules && git update-index --skip-worktree .gitattributes")
    expect((await carry(here, there)).work.leftOut.at(-1)).toMatch(/overlook.*\n {2}.gitattributes\n {2}.gitmodules$/)
    await carry(there.write({ more: "1" }), here)
    expect([here.read("vendor/a"), here.read("nested/b")]).toEqual(["2", "1"])
  })

  test("over a file that a filter had filled in", async () => {
    const { here, there, carry, clone } = setUp()
    here.commit({ ".gitattributes": "*.psd filter=lfs\n", "art.psd": "pointer" })
    clone("-c 'filter.lfs.smudge=tr a-z A-Z' -c 'filter.lfs.clean=tr A-Z a-z'")
    there.sh("touch -d 2020-01-01 art.psd && git status")
    await carry(here.write({ "art.psd": "EDITED" }), there)
    expect([there.read("art.psd"), there.state().status]).toEqual(["EDITED", " M art.psd"])
  })

  test("and neither repository's config or hooks run", async () => {
    const { home, here, there, carry, clone, run } = setUp()
    here.commit({ a: "1" })
    clone()
    here.soil()
    for (const repo of [here, there]) repo.boobyTrap(join(home, "ran"))
    await run(undoCheckout((await carry(here, there)).checkout))
    expect(existsSync(join(home, "ran"))).toBe(false)
  })

  test("the same after any edits, on each of several hops", async () => {
    const name = FastCheck.constantFrom("a", "b", "a/b", "a/c", "d/é f", "d")
    const edit = FastCheck.tuple(FastCheck.nat(6), name, FastCheck.nat(9))
    const hops = FastCheck.array(FastCheck.array(edit, { maxLength: 8, size: "max" }), { minLength: 3, maxLength: 3 })
    const check = FastCheck.asyncProperty(hops, async (edits) => {
      const { here, there, carry } = setUp()
      for (const [hop, batch] of edits.entries()) {
        const [from, to] = hop % 2 === 0 ? [here, there] : [there, here]
        for (const [kind, path, content] of batch) {
          const room = `p='${path}'; d=$(dirname "$p"); [ -d "$d" ] && [ ! -L "$d" ] || { rm -f "$d"; mkdir "$d"; }; rm -rf "$p"`
          const scripts = [
            `${room}; echo ${content} > "$p"`,
            `${room}; echo ${content} > "$p"; chmod +x "$p"`,
            `${room}; ln -s ${content} "$p"`,
            room,
            "git add -A",
            `git add -- '${path}' || true`,
            "git commit -qm step || true",
          ]
          from.sh(scripts[kind])
        }
        await carry(from, to)
        expectSame(from, to)
      }
    })
    await FastCheck.assert(check, { seed: 6, numRuns: Number(process.env.ACPMUX_FUZZ_RUNS ?? 4) })
  }, 3_600_000)
})

describe("nothing changes when the destination", () => {
  test("is edited while the work is on its way", async () => {
    const { here, there, carry } = setUp()
    await carry(here.write({ a: "1" }), there)
    const meanwhile = () => here.sh("printf 2 > a && sleep 0.03")
    await expect(carry(there.write({ b: "1" }), here, { meanwhile })).rejects.toThrow("has changed since the chat left")
    expect(here.files()).toEqual([expect.stringMatching(/^\/a \d+ 2$/)])
  })

  test("has changes of its own", async () => {
    const { here, there, refused, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    const { reason, message } = await refused(here, there.write({ a: "2", mine: "3" }))
    expect([reason, message]).toEqual(["work.dirty", expect.stringContaining(" M a\n  ?? mine")])
  })

  test("was edited after the chat left it", async () => {
    const { here, there, carry, refused } = setUp()
    await carry(here.soil(), there)
    const { message } = await refused(there, here.write({ "run.sh": "edited" }))
    expect(message).toContain("since the chat left it:\n  run.sh\nPut")
  })

  test("is as the chat left it, but the work did not grow from that", async () => {
    const { home, here, there, carry, refused, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    await carry(here.write({ a: "2" }), folder(join(home, "third")))
    expect((await refused(there, here)).reason).toBe("work.dirty")
  })

  test("hides an edit from git", async () => {
    const { here, there, refused, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    there.write({ a: "mine" }).sh("git update-index --assume-unchanged a")
    expect((await refused(here.write({ a: "2" }), there)).message).toContain("'a' not uptodate")
  })

  test("has commits that the work lacks, whatever the source concludes", async () => {
    const { here, there, refused, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    there.commit({ b: "1" })
    expect((await refused(here, there)).reason).toBe("work.diverged")
    here.sh("git checkout -qb other")
    const tamper = (delivery) => ({ ...delivery, work: { ...delivery.work, branch: "main" } })
    expect((await refused(here, there, { tamper })).reason).toBe("work.diverged")
  })

  test("is another project, or no repository", async () => {
    const { here, there, refused } = setUp()
    here.commit({ a: "1" })
    expect((await refused(here, there.write({ b: "1" }))).reason).toBe("work.occupied")
    expect((await refused(here, there.init().commit({}))).reason).toBe("work.unrelated")
  })

  test.each([
    ["is in a bisect", "git bisect start"],
    ["has the branch in another worktree", "git worktree add -q -b fix ../linked"],
    ["is sparse", "git sparse-checkout set src"],
  ])("%s", async (_, script) => {
    const { here, there, refused, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    here.sh("git checkout -qb fix")
    there.sh(script)
    expect((await refused(here, there)).reason).toBe("work.busy")
  })

  test.each([
    [".env", ".env"],
    [".env", ".env/inner"],
    ["build/out.js", "build"],
  ])("ignores %s, where the work has %s", async (ignored, arriving) => {
    const { here, there, refused, clone } = setUp()
    here.commit({ a: "1" })
    clone()
    there.write({ ".git/info/exclude": ".env\nbuild\n", [ignored]: "mine" })
    const { reason, message } = await refused(here.write({ [arriving]: "theirs" }), there)
    expect([reason, message]).toEqual(["work.occupied", expect.stringContaining(`\n  ${ignored}\n`)])
  })

  test.each(["rm .gitignore", "touch .env && git add -f .env && rm .env"])(
    "would have a secret turned into work by: %s",
    async (script) => {
      const { here, there, carry, refused } = setUp()
      await carry(here.soil(), there)
      there.sh(script)
      const { reason, message } = await refused(there, here)
      expect([reason, message]).toEqual(["work.exposes", expect.stringContaining("\n  .env\n")])
    },
  )
})

describe("work is refused on arrival if", () => {
  /** Swaps the snapshot for one with this tree. */
  const forging = (repo, tree) => (delivery) => {
    const snapshot = repo.sh(`git commit-tree -m w -p $(git commit-tree -m i -p HEAD ${tree}) ${tree}`)
    repo.sh(`git pack-objects -q --revs --stdout > "${delivery.packFile}"`, `${snapshot}\n`)
    return { ...delivery, work: { ...delivery.work, snapshot } }
  }

  test("its pack is damaged, or lacks objects", async () => {
    const { here, there, refused } = setUp()
    here.soil()
    const flip = (delivery) => {
      const bytes = readFileSync(delivery.packFile)
      bytes[bytes.length >> 1] ^= 1
      writeFileSync(delivery.packFile, bytes)
      return delivery
    }
    const strip = (delivery) => {
      here.sh(`git pack-objects -q --stdout > "${delivery.packFile}"`, `${delivery.work.snapshot}\n`)
      return delivery
    }
    for (const tamper of [flip, strip]) expect((await refused(here, there, { tamper })).reason).toBe("work.invalid")
    expect(there.sh("ls -A")).toBe("")
  })

  test.each([".git", ".GIT", "..", "git~1", ".g\u200cit"])("it holds a folder named %s", async (name) => {
    const { here, there, refused, clone } = setUp()
    here.commit({ config: "[core]" })
    clone()
    const tree = here.sh("git mktree", Buffer.from(`040000 tree ${here.sh("git rev-parse HEAD^{tree}")}\t${name}\n`))
    expect((await refused(here, there, { tamper: forging(here, tree) })).reason).toBe("work.invalid")
    expect(there.sh("git cat-file --batch-check && find .git -name 'tmp*'", tree)).toBe(`${tree} missing`)
  })

  test("its tree unfolds past the limit", async () => {
    const { here, there, refused } = setUp()
    let tree = here.commit({ a: Buffer.alloc(1 << 20) }).sh("git rev-parse HEAD^{tree}")
    for (let level = 0; level < 9; level++) {
      tree = here.sh("git mktree", Array.from({ length: 10 }, (_, name) => `040000 tree ${tree}\t${name}\n`).join(""))
    }
    expect((await refused(here, there, { tamper: forging(here, tree) })).reason).toBe("work.size")
  })

  test.each([{ branch: "../../config" }, { head: "1".repeat(40) }])("it claims %o", async (claim) => {
    const { here, there, refused } = setUp()
    const tamper = (delivery) => ({ ...delivery, work: { ...delivery.work, ...claim } })
    expect((await refused(here.soil(), there, { tamper })).reason).toBe("work.invalid")
  })
})

describe("undoing a checkout", () => {
  test("restores files, index and branches, even from half way", async () => {
    const { here, there, carry, run } = setUp()
    await carry(here.soil(), there)
    const look = () => [here.state(), here.files(), here.sh("git branch -v")]
    const before = look()
    there.sh("git checkout -qb next")
    const { checkout } = await carry(there.commit({ "both.txt": "new", "run.sh": "new", extra: "new" }), here)
    here.write({ "both.txt": "unstaged\n" }).sh("rm run.sh")
    expect(await run(undoCheckout(checkout))).toBe(true)
    expect(look()).toEqual(before)
  })

  test("empties a folder that was made for it", async () => {
    const { here, there, carry, run } = setUp()
    await run(undoCheckout((await carry(here.soil(), there)).checkout))
    expect(there.sh("ls -A")).toBe("")
  })

  test.each(["echo mine > both.txt", "git commit -qm mine"])("leaves all as it is after: %s", async (script) => {
    const { here, there, carry, run } = setUp()
    const { checkout } = await carry(here.soil(), there)
    there.sh(script)
    const before = [there.state(), there.files()]
    expect(await run(undoCheckout(checkout))).toBe(false)
    expect([there.state(), there.files()]).toEqual(before)
  })
})
