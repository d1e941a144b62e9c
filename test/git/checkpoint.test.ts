import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { expect, test } from "vitest"
import { restoreCheckpoint, thenAndNow } from "../../src/layers/git/checkpoints.ts"
import { layer as gitLayer } from "../../src/layers/git/Git.ts"
import { Git } from "../../src/services/Git.ts"
import { scratchHome } from "./home.ts"
import { folder } from "./repo.ts"

function setUp() {
  const { home, layer } = scratchHome()
  const git = Effect.runSync(Effect.provide(Git, Layer.provide(gitLayer, layer)))
  return {
    home,
    repo: folder(join(home, "my project")).init(),
    diff: (cwd) =>
      Effect.runPromise(
        Effect.provide(
          Effect.flatMap(thenAndNow(cwd, "one"), ({ repository, ref, now }) => repository.run(["diff", ref, now])),
          layer,
        ),
      ),
    restore: (cwd) => Effect.runPromise(Effect.provide(restoreCheckpoint(cwd, "one"), layer)),
    status: (cwd) => Effect.runPromise(git.status(cwd)),
    checkpoint: (cwd, name = "one") => Effect.runPromise(git.checkpoint(cwd, name)),
  }
}

test("status gives the branch, the head and the changes, from any folder of the tree", async () => {
  const { repo, status } = setUp()
  expect(await status(repo.top)).toEqual({ branch: "main", head: null, dirty: [] })
  repo.commit({ "src/a b.ts": "1" }).write({ "src/a b.ts": "2", "né.txt": "" })
  const head = repo.sh("git rev-parse HEAD")
  expect(await status(join(repo.top, "src"))).toEqual({ branch: "main", head, dirty: [" M src/a b.ts", "?? né.txt"] })
  repo.sh("git checkout -q --detach")
  expect(await status(repo.top)).toMatchObject({ branch: null, head })
})

test("a plain folder, a missing one and a home kept in git are all outside git", async () => {
  const { home, status, checkpoint } = setUp()
  folder(home).write({ "plain/a": "" })
  expect(await status(join(home, "plain"))).toBeUndefined()
  expect(await status(join(home, "missing"))).toBeUndefined()
  folder(home).init()
  expect(await checkpoint(join(home, "plain"))).toBeUndefined()
})

test("a checkpoint touches neither index, tree nor stash, and can be compared with and restored", async () => {
  const { repo, checkpoint, diff, restore } = setUp()
  repo.soil()
  const before = { state: repo.state(), files: repo.files() }
  const gitFiles = () => [readdirSync(join(repo.top, ".git")), readFileSync(join(repo.top, ".git/index"))]
  const gitFilesBefore = gitFiles()

  const { ref } = (await checkpoint(repo.top))!
  expect(gitFiles()).toEqual(gitFilesBefore)
  expect({ state: repo.state(), files: repo.files() }).toEqual(before)
  expect(repo.sh("git for-each-ref --format='%(refname)'")).toBe(`${ref}\nrefs/heads/main`)
  expect(repo.sh(`git ls-tree -r --name-only ${ref}`)).not.toContain(".env")
  expect(await diff(repo.top)).toBe("")

  repo.write({ "both.txt": "ruined\n" }).sh("rm -r notes && git add -A")
  expect(await diff(repo.top)).toMatch(/-unstaged\n\+ruined[^]*-untracked/)
  await restore(repo.top)
  expect(repo.files()).toEqual(before.files)
  expect(repo.state().staged).toBe(before.state.staged)
})

test("a restore runs the person's filters, so a stored form never replaces a file", async () => {
  const { repo, checkpoint, restore } = setUp()
  repo.sh("git config filter.wrap.clean 'sed s/^/stored:/' && git config filter.wrap.smudge 'sed s/^stored://'")
  repo.commit({ ".gitattributes": "*.bin filter=wrap\n", "a.bin": "content\n" })
  repo.sh("touch -d 2020-01-01 a.bin && git status")
  await checkpoint(repo.top)
  await restore(repo.write({ "a.bin": "ruined\n" }).top)
  expect(repo.sh("cat a.bin")).toBe("content")
})

test("a checkpoint that exists is kept", async () => {
  const { repo, checkpoint } = setUp()
  const { ref } = (await checkpoint(repo.write({ a: "first" }).top))!
  await checkpoint(repo.write({ a: "second" }).top)
  expect(repo.sh(`git show ${ref}:a`)).toBe("first")
  await expect(checkpoint(repo.top, "../../heads/main")).rejects.toThrow("cannot name a checkpoint")
})

test("a checkpoint in the middle of a merge keeps the conflict markers", async () => {
  const { repo, checkpoint } = setUp()
  repo.commit({ a: "base\n" }).sh("git branch other")
  repo.commit({ a: "ours\n" }).sh("git checkout -q other")
  repo.commit({ a: "theirs\n" }).sh("git merge main || true")
  const { ref } = (await checkpoint(repo.top))!
  expect(repo.sh(`git show ${ref}:a`)).toContain("<<<<<<<")
  expect(repo.state().status).toBe("UU a")
})

test("an edit in the same instant as the index was written is saved", async () => {
  const { repo, checkpoint } = setUp()
  repo.sh("git config core.trustctime false && printf 1 > a && touch -d 2020-01-01 a && git add a")
  repo.sh("printf 2 > a && touch -d 2020-01-01 a .git/index")
  expect(repo.sh(`git show ${(await checkpoint(repo.top))!.ref}:a`)).toBe("2")
})

test("the config and hooks of a repository, and of its submodule, run nothing", async () => {
  const { home, repo, status, checkpoint } = setUp()
  const marker = join(home, "ran")
  const inner = folder(join(repo.top, "inner")).init().commit({ a: "1" })
  repo.soil().boobyTrap(marker)
  inner.write({ a: "2" }).boobyTrap(marker)

  await status(repo.top)
  const { ref } = (await checkpoint(repo.top))!
  expect(existsSync(marker)).toBe(false)
  expect(repo.sh(`git cat-file blob ${ref}:both.txt`)).toBe("unstaged")
  repo.sh("git status || true")
  expect(existsSync(marker)).toBe(true)
})
