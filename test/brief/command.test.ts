// `acpmux continue` as a user runs it: real daemon, real git, and a real terminal.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { assert, describe, it, onTestFinished } from "vitest"
import { shellQuote } from "../../src/domain/text.ts"
import { bin, eventually, scratchUser } from "../support/scratch.ts"
import { sectionOf } from "./support/planted.ts"

async function setUp(prompt = "Fix the login") {
  const user = scratchUser()
  onTestFinished(() => user.dispose())
  await user.ok(["run", "--name", "fix", "-a", "alpha", prompt])
  const sh = (script) => execFileSync("sh", ["-c", script], { cwd: user.project, env: user.env, encoding: "utf8" })
  const sent = async (name = "fix-beta") => (await user.json(["transcript", name])).text
  const state = async (id) => (await user.json(["continue", "--handoff", id])).state
  return { user, sh, sent, state }
}

function atTerminal(user, args, env = {}) {
  const command = [process.execPath, bin, ...args].map(shellQuote).join(" ")
  const child = spawn("script", ["-qec", command, "/dev/null"], {
    cwd: user.project,
    env: { ...user.env, TERM: "dumb", ...env },
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  const terminal = {
    screen: "",
    exited: once(child, "exit"),
    /** Types once the text has appeared, and forgets the screen so far. */
    async answer(text, keys) {
      await eventually(() => terminal.screen.includes(text))
      const seen = terminal.screen
      terminal.screen = ""
      child.stdin.write(keys)
      return seen
    },
  }
  child.stdout.on("data", (data) => (terminal.screen += data))
  return terminal
}

const idIn = (text) => /Handoff (\S+)/.exec(text)[1]

it("saves a checkpoint that the printed commands compare with and restore", async () => {
  const { user, sh } = await setUp()
  sh("git init -q && git config user.name A && git config user.email a@example.com")
  sh("echo 1 > tracked && echo 1 > staged && git add . && git commit -qm first")
  sh("echo 2 >> tracked && echo 2 >> staged && git add staged && echo new > 'un tracked'")
  const status = () => sh("git --no-optional-locks status --porcelain; git stash list; cat tracked staged 'un tracked'")
  const [before, index] = [status(), readFileSync(join(user.project, ".git/index"))]

  const { stderr } = await user.ok(["continue", "fix", "--to", "beta", "--start"])
  assert.strictEqual(status(), before)
  assert.isTrue(readFileSync(join(user.project, ".git/index")).equals(index))
  const follow = async (label, text) =>
    (await user.ok(new RegExp(`${label}: acpmux (.*)`).exec(text)[1].split(" "))).stdout
  assert.strictEqual(await follow("compare", stderr), "")

  sh("echo wrecked > tracked && git add tracked && echo later > added")
  rmSync(join(user.project, "un tracked"))
  assert.match(await follow("compare", stderr), /\+later[^]*\+wrecked[^]*-new/)
  const restored = await follow("restore", stderr)
  assert.strictEqual(status(), before.replace("?? ", "?? added\n?? "))
  await follow("undo", restored)
  assert.strictEqual(sh("cat tracked added"), "wrecked\nlater\n")
  assert.include((await user.run(["checkpoint", "nope"])).stderr, "there is no checkpoint nope here")
})

it("is safe to repeat, and starts afresh after a discard or a new turn", async () => {
  const { user, state } = await setUp()
  const prepare = async () => idIn((await user.ok(["continue", "fix", "--to", "beta"])).stdout)
  const first = await prepare()
  assert.strictEqual(await prepare(), first)
  await user.ok(["continue", "--handoff", first, "--discard"])
  const second = await prepare()
  await user.ok(["send", "fix", "Now the logout"])
  const start = () => user.json(["continue", "fix", "--to", "beta", "--start"])
  const receipt = await start()
  assert.lengthOf(new Set([first, second, receipt.handoffId]), 3)
  assert.strictEqual(await state(second), "discarded")
  assert.deepStrictEqual(await start(), { ...receipt, outcome: "already_started" })
  assert.strictEqual((await user.json(["show", receipt.targetSessionId])).turnCount, 1)
})

it("is printed at a usage limit, and carries the prompts held behind it", async () => {
  const { user } = await setUp()
  await user.ok(["set", "fix", "--policy", "approve-all"])
  const limited = user.run(["send", "fix", "!run until test -e go; do sleep 0.05; done\n!limit"])
  await eventually(async () => (await user.json(["show", "fix"])).turn)
  await user.ok(["send", "fix", "Then the docs", "--no-wait"])
  writeFileSync(join(user.project, "go"), "")
  const [, command] = /acpmux (continue .*)/.exec((await limited).stderr)

  const { stdout, stderr } = await user.ok(command.split(" "))
  assert.match(stdout, /queued +1 prompt/)
  assert.include(stderr, "fix still holds 1 prompt")
  const { capsule } = await user.json(["continue", "--handoff", idIn(stdout)])
  assert.include(capsule.text, "The previous agent hit a usage limit: You've hit your usage limit.\n")
  assert.notInclude(capsule.text, "acpmux continue")
  assert.strictEqual(sectionOf(capsule.text, "queued-prompts"), "<said>Then the docs</said>")
  assert.lengthOf((await user.json(["queue", "fix"])).queue, 1)

  await eventually(async () => (await user.json(["show", "fix-beta"])).lastTurn)
  const back = await user.json(["continue", "fix-beta", "--to", "alpha"])
  assert.strictEqual(sectionOf(back.capsule.text, "said-since"), "<said>Then the docs</said>")
})

describe.runIf(process.platform === "linux")("on a terminal", () => {
  it("shows a summary, takes an edit, starts and attaches", async () => {
    const { user, sent } = await setUp("Fix the login, DB_PASSWORD=hunter2hunter2")
    const terminal = atTerminal(user, ["continue", "--to", "beta"], { EDITOR: "echo 'Mind the cache.' >>" })
    const summary = await terminal.answer("[d]iscard", "e\r")
    for (const row of [
      /newest chat here is fix/,
      /task +Fix the login/,
      /of 65,536 bytes/,
      /redacted +password/,
      /policy +ask/,
    ]) {
      assert.match(summary, row)
    }
    assert.notInclude(summary.slice(summary.indexOf("Handoff")), "hunter2")
    assert.include(await terminal.answer("[d]iscard", "s\r"), "revision 2")
    assert.include(await terminal.answer("I was given", "\x04"), "not in git")
    assert.deepStrictEqual(await terminal.exited, [0, null])
    assert.include(await sent(), "Mind the cache.")
  })

  it("never starts a capsule whose edit was refused, and discards", async () => {
    const { user, state } = await setUp()
    const terminal = atTerminal(user, ["continue", "fix", "--to", "beta"], { EDITOR: "seq 20000 >>" })
    const id = idIn(await terminal.answer("[d]iscard", "e\r"))
    const refusal = await terminal.answer("[d]iscard", "d\r")
    assert.match(refusal, /65,?536/)
    assert.notInclude(refusal, "[s]tart")
    await terminal.exited
    assert.strictEqual(await state(id), "discarded")
  })

  it("keeps the draft when the editor fails or the user leaves", async () => {
    const { user, state } = await setUp()
    const terminal = atTerminal(user, ["continue", "fix", "--to", "beta"], { EDITOR: "false" })
    const id = idIn(await terminal.answer("[d]iscard", "e\r"))
    assert.include(await terminal.answer("[d]iscard", "\x04"), "the capsule is unchanged")
    await terminal.exited
    assert.strictEqual(await state(id), "draft")
  })
})
