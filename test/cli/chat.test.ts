import { once } from "node:events"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { eventually, finish, scripted } from "../support/scratch.ts"
import { testUser } from "../support/user.ts"

const until = (user, name, isSo) => eventually(async () => isSo(await user.json(["show", name])))

it("puts the reply on stdout, and tool calls and plans on stderr", async () => {
  const user = testUser()
  const cwd = join(user.home, "my café")
  mkdirSync(cwd)
  const script = "!plan x Read; > Edit; Test\n!write a.txt hi"
  const { stdout, stderr } = await user.ok(["run", "--policy", "approve-edits", "-"], { cwd, input: script })
  expect(stdout).toBe("Wrote a.txt.\n")
  expect(stderr).toBe("Chat my-cafe, on alpha\nPlan:\n  [x] Read\n  [>] Edit\n  [ ] Test\n• Write a.txt\n")
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe("hi\n")
})

it("lets no terminal escape through, in any view", async () => {
  const user = testUser()
  const escapes = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e\rmarker"
  const script = `!say ${escapes}\n!plan ${escapes.replace(";", "")}\n!ask read ${escapes}\n!fail ${escapes}`
  const views = [await user.run(["run", "--name", "c", "--policy", "approve-all", script])]
  for (const args of [
    ["ls"],
    ["show", "c"],
    ["log", "c"],
    ["attach", "c"],
    ["transcript", "c"],
    ["log", "c", "--json"],
  ]) {
    views.push(await user.run(args))
  }
  for (const { stdout, stderr } of views) {
    expect(stdout).toContain("marker")
    expect(
      ["\x1b", "\x07", "\x9b", "\u202e", "\r"].filter((character) => (stdout + stderr).includes(character)),
    ).toEqual([])
  }
})

it("shows a turn of many records whole, in log and in attach", async () => {
  const user = testUser()
  const numbers = (count) => Array.from({ length: count }, (_, index) => `${index} `).join("")
  await user.ok(["run", "--name", "fix", "!chunks 12000"])
  await user.ok(["send", "fix", "!chunks 700"])
  const [earlier, last] = [12_000, 700].map((count) => `> !chunks ${count} ${numbers(count).trim()}`)
  const shown = async (verb) => (await user.ok([verb, "fix"])).stdout.replace(/\s+/g, " ").trim()
  expect([await shown("log"), await shown("attach")]).toEqual([`${earlier} ${last}`, last])
})

it("says how to answer a request when there is no terminal, and exits 5 if all were denied", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix"])
  for (const [verb, code] of [
    ["allow", 0],
    ["deny", 5],
  ]) {
    const child = user.spawn(["send", "fix", "!ask execute make"])
    let said = ""
    child.stderr.on("data", (chunk) => (said += chunk))
    const [, command] = await eventually(() => new RegExp(`acpmux (${verb} fix \\w+)\n`).exec(said))
    const exited = once(child, "exit")
    await user.ok(command.split(" "))
    expect((await exited)[0]).toBe(code)
  }
})

it("exits with the documented codes, and never with a stack trace", async () => {
  const user = testUser({ config: { harnesses: { alpha: scripted("alpha"), out: scripted("codex", "--logged-out") } } })
  await user.ok(["run", "--name", "fix"])
  const cases = [
    [["sned"], 2, "Did you mean send?"],
    [["send", "fix"], 2, "give either a prompt"],
    [["run", "--policy", "maybe"], 2, "must be one of"],
    [["show", "nothing"], 4, "no session matches"],
    [["send", "fix", "!fail Broken"], 1, "Broken"],
    [["run", "-a", "out"], 1, "codex-acp cli login"],
    [["run", "-a", "claude"], 1, "npm install -g @agentclientprotocol/claude-agent-acp"],
    [["rm", "fi"], 2, "acpmux rm fix"],
    [["send", "fix", "!wait", "--timeout", "1"], 3, "acpmux attach fix"],
  ]
  for (const [args, code, text] of cases) {
    const result = await user.run(args)
    expect(result, args.join(" ")).toMatchObject({ code, stderr: expect.stringContaining(text) })
    expect(result.stderr).not.toMatch(/\n\s+at /)
  }
  const { stderr } = await user.run(["show", "nothing", "--json"])
  expect(JSON.parse(stderr).error.reason).toBe("session_not_found")
})

it("stops the turn on Ctrl-C, but not when the reader of its output leaves", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix"])
  const interrupted = user.spawn(["send", "fix", "!say Working\n!wait"])
  await once(interrupted.stdout, "data")
  interrupted.kill("SIGINT")
  expect((await finish(interrupted)).code).toBe(130)
  await until(user, "fix", ({ lastTurn }) => lastTurn?.status === "cancelled")

  const piped = user.spawn(["send", "fix", "!chunks 20000 100"])
  let complaints = ""
  piped.stderr.on("data", (chunk) => (complaints += chunk))
  piped.stdout.once("data", () => piped.stdout.destroy())
  expect([(await once(piped, "close"))[0], complaints]).toEqual([141, ""])
  await until(user, "fix", ({ lastTurn }) => lastTurn.status === "completed")
})

it("manages the queue, sends a prompt id once, and closes and deletes chats", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix", "--no-wait", "!wait"])
  for (const id of ["one", "two", "three", "one"]) await user.ok(["send", "fix", id, "--prompt-id", id, "--no-wait"])
  await user.ok(["queue", "fix", "one", "--edit", "ONE"])
  await user.ok(["queue", "fix", "two", "--remove"])
  const { queue } = await user.json(["queue", "fix", "three", "--move", "1"])
  expect(queue.map(({ prompt }) => prompt)).toEqual(["three", "ONE"])
  await user.ok(["cancel", "fix"])
  expect((await user.json(["send", "fix", "!recall"])).text).toBe('["!wait","three","ONE"]')

  const changed = await user.json(["set", "fix", "--name", "done", "--deny", "rm", "--model", "large", "--tag", "a=b"])
  expect(changed).toMatchObject({ name: "done", rulesJson: { autoDeny: ["rm"] }, model: "large", tags: { a: "b" } })
  await user.ok(["close", "done"])
  expect([(await user.ok(["ls", "-q"])).stdout, (await user.ok(["ls", "-qa"])).stdout]).toEqual(["", "done\n"])
  await user.ok(["rm", "done"])
  expect((await user.json(["ls", "--all"])).sessions).toEqual([])
})

it("names a turn that a crash cut off, with the command that sends it again", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix", "--no-wait", "!wait"])
  await user.killDaemon()
  expect((await user.ok(["show", "fix"])).stdout).toMatch(/outcome_unknown.*acpmux send fix --again/s)
  await user.ok(["send", "fix", "--again", "--no-wait"])
  expect((await user.json(["show", "fix"])).turn.prompt).toBe("!wait")
})

it("drives a handoff through each form of continue", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix", "Add a flag"])
  const dropped = await user.json(["continue", "fix", "--to", "beta", "--key", "a", "--policy", "narrower"])
  expect(dropped.target.enforcement.policy).toBe("deny-all")
  expect((await user.json(["continue", "--handoff", dropped.handoffId, "--discard"])).discarded).toBe(true)

  const { handoffId, target } = await user.json(["continue", "fix", "--to", "beta", "--memory", "notes.md"])
  const handoff = ["continue", "--handoff", handoffId]
  expect((await user.ok(handoff)).stdout).toContain("Add a flag")
  writeFileSync(join(user.project, "text"), "\ufeffMy own words")
  expect(await user.json([...handoff, "--text", "text"])).toMatchObject({
    revision: 2,
    capsule: { text: "My own words" },
  })
  expect((await user.run([...handoff, "--start", "--checkpoint", "abc"])).stderr).toContain("--attest")
  const start = [...handoff, "--start", "--checkpoint", "abc", "--attest"]
  expect((await user.json(start)).outcome).toBe("started")
  await user.killDaemon()
  expect((await user.json(start)).outcome).toBe("already_started")
  expect((await user.json(["show", target.name])).turnCount).toBe(1)
})

it("shows rules in words, and drops those that approve without the others", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix"])
  const { stderr } = await user.ok(["set", "fix", "--allow", "npm test", "--deny", "git push", "--deny", "rm"])
  expect(stderr).toContain('rules (deny "git push", "rm"; allow "npm test")')
  await user.ok(["set", "fix", "--clear-allow"])
  expect((await user.ok(["show", "fix"])).stdout).toMatch(/^rules +deny "git push", "rm"$/m)
  expect((await user.json(["set", "fix", "--clear-rules"])).rulesJson).toBe(null)
})

it("does not report success when its last output could not be written", async () => {
  const user = testUser()
  const child = user.spawn(["completion", "bash"])
  child.stdout.destroy()
  expect(await once(child, "exit")).toEqual([141, null])
})

it("takes --json after -- for a prompt", async () => {
  expect((await testUser().run(["send", "nothing", "--", "--json"])).stderr).toMatch(/^error: no session/)
})
