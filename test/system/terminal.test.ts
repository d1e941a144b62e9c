// The CLI at a real terminal of 80 columns.
import { execFileSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, it, onTestFinished } from "vitest"
import { bin, eventually } from "../support/scratch.ts"
import { testUser } from "../support/user.ts"

function openTerminal(shell = "bash --norc") {
  const user = testUser({ env: { LANG: "C.UTF-8", TERM: "xterm-256color", PS1: "$ " } })
  writeFileSync(join(user.root, "acpmux"), `#!/bin/sh\nexec ${process.execPath} ${bin} "$@"`, { mode: 0o755 })
  const options = { cwd: user.project, env: { ...user.env, PATH: `${user.root}:${user.env.PATH}` }, encoding: "utf8" }
  const tmux = (...args) => execFileSync("tmux", ["-u", "-S", join(user.root, "tmux"), ...args], options)
  tmux("new-session", "-d", "-x", "80", "-y", "50", shell)
  onTestFinished(() => void tmux("kill-server"))
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags).trimEnd()
  const press = (...keys) => tmux("send-keys", ...keys)
  const type = (text) => press("-l", "--", text)
  const shows = (pattern) => eventually(() => pattern.test(screen())).catch(() => expect(screen()).toMatch(pattern))
  return {
    user,
    screen,
    press,
    type,
    shows,
    enter: (line) => [type(line), press("Enter")],
    /** Keys that come just as a question appears do not answer it, so a person's pause comes first. */
    async answer(question, key) {
      await shows(question)
      await sleep(600)
      press(key, "Enter")
    },
  }
}

it("asks about the folder once and about each request, and takes no key that was typed ahead", async () => {
  const { user, enter, answer, shows } = openTerminal()
  writeFileSync(join(user.project, ".mcp.json"), "{}")
  enter("acpmux run --name fix '!write a.txt hi'")
  await answer(/Trust it\?.*:$/, "n")
  await answer(/Allow\?.*:$/, "y")
  await shows(/Wrote a\.txt\.\n\$$/)
  expect(readFileSync(join(user.project, "a.txt"), "utf8")).toBe("hi\n")

  enter("clear; acpmux run '!write b.txt hi'; echo exit $?")
  enter("y")
  await answer(/Allow\?.*:$/, "n")
  await shows(/exit 5/)
})

it("attach keeps a half-typed prompt across a question, and leaving does not stop the turn", async () => {
  const { user, enter, type, press, answer, shows } = openTerminal()
  enter("acpmux run --name fix")
  await shows(/>$/)
  type("half typed")
  await shows(/> half typed$/)
  await user.ok(["send", "fix", "--no-wait", "!ask execute make\n!wait"])
  await answer(/Allow\?.*:$/, "y")
  await shows(/allow_once\n> half typed$/)
  press("Enter")
  await shows(/Queued: half typed/)
  press("C-c")
  await shows(/Come back: acpmux attach fix/)
  expect(await user.json(["show", "fix"])).toMatchObject({ status: "running", queued: 1 })
  enter("clear; acpmux attach fix")
  await shows(/allow_once\n>$/)
  enter("/cancel")
  await shows(/You said: half typed/)
})

it("uses colour, except with NO_COLOR", async () => {
  const { enter, shows, screen } = openTerminal()
  for (const [prefix, isColoured] of [
    ["", true],
    ["NO_COLOR=1", false],
  ]) {
    enter(`clear; ${prefix} acpmux show nothing${prefix.length}`)
    await shows(new RegExp(`^error: .*nothing${prefix.length}`))
    expect(screen("-e").includes("\x1b[")).toBe(isColoured)
  }
})

it.each([
  ["bash --norc", "source <(acpmux completion bash)"],
  ["zsh -f", "autoload compinit; compinit -u; source <(acpmux completion zsh)"],
  ["fish --no-config", "acpmux completion fish | source"],
])("completes a verb, a chat and a file in %s", async (shell, setUp) => {
  const { user, enter, type, press, shows } = openTerminal(shell)
  await user.ok(["run", "--name", "fix-login"])
  writeFileSync(join(user.project, "capsule.txt"), "")
  enter(`${setUp}; echo is ready`)
  await shows(/^is ready/m)
  for (const [typed, completed] of [
    ["acpmux cont", /continue$/],
    ["fi", /fix-login$/],
    ["--text cap", /capsule\.txt$/],
  ]) {
    type(typed)
    press("Tab")
    await shows(completed)
  }
})

it("wraps an error at words, and keeps its command whole", async () => {
  const { user, enter, shows } = openTerminal()
  const name = "a-chat-with-a-name-that-takes-up-half-a-line"
  await user.ok(["run", "--name", name])
  enter(`clear; acpmux run --name ${name} hello`)
  await shows(/^error: .* exists\.( \w+)*\n.*prompt it:\nacpmux send a-chat-\S+-line\n/)
  expect((await user.run(["run", "--name", name, "hello"])).stderr).toMatch(/^error: .*: acpmux send \S+\n$/)
})

it("gives a script at a terminal the name of a new chat", async () => {
  const { enter, shows } = openTerminal()
  enter('echo "got $(acpmux run --name fix)."')
  await shows(/^got fix\.$/m)
})

it("fits the demo to the terminal", async () => {
  const { enter, screen } = openTerminal()
  enter("acpmux demo")
  await eventually(() => screen().includes("The scratch homes are removed"), 120_000)
  const lines = screen("-J", "-S", "-").split("\n")
  expect(lines.filter((line) => line.trimEnd().length > 80)).toEqual([])
})

it("asks whether to hand over only where the summary can be seen", async () => {
  const { user, enter, shows } = openTerminal()
  await user.ok(["run", "-a", "alpha", "--name", "fix", "Fix the login"])
  enter("acpmux continue fix --to beta > summary; echo status $?")
  await shows(/Start it: acpmux continue fix --to beta --start\nstatus 0/)
  enter("clear; acpmux continue fix --to beta")
  await shows(/Hand it over\?/)
})
