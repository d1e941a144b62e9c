// The real sandbox around a plain shell. Every file, socket and server that it tries is one that the test made.
import { once } from "node:events"
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { describe, expect, onTestFinished, test } from "vitest"
import { projectFolder } from "../../src/harness/claude/projectFolder.ts"
import { eventually } from "../support/scratch.ts"
import { sandboxOf } from "./support/confined.ts"
import { mockModel, realUser, toolsPath, writeFiles } from "./support/rig.ts"

async function setUp({ sandbox, env, files = {}, git = true } = {}) {
  const user = realUser(await mockModel(), { env })
  writeFiles(user.project, { "a.txt": "a\n", ...files })
  if (git) await user.exec("sh", ["-c", "git init -q && git add -A && git commit -qm first"])
  return { user, ...sandboxOf(user, { sandbox }) }
}

/** The commands that succeed. */
async function working(sh, commands, chat) {
  const script = commands.map((command, index) => `(${command}) >/dev/null 2>&1 && echo ${index}`).join("\n")
  const { stdout, stderr } = await sh(`${script}\necho end`, chat)
  expect(stdout, stderr).toMatch(/end\n$/)
  return commands.filter((_, index) => stdout.split("\n").includes(`${index}`))
}

async function server(...address) {
  const listener = createServer((_, reply) => reply.end("reached"))
  await once(listener.listen(...address), "listening")
  onTestFinished(() => void listener.close())
  return listener.address().port
}

const read = (...path) => readFileSync(join(...path), "utf8")

describe("the folder", () => {
  test("takes edits, shows git's history, and keeps no trace of the sandbox", async () => {
    const { user, sh } = await setUp()
    const { stdout } = await sh("echo b >> a.txt; mkdir src; echo c > src/c; git status --short; git log --format=%s")
    expect(stdout).toBe(" M a.txt\n?? src/\nfirst\n")
    expect(readdirSync(user.project).sort()).toEqual([".git", "a.txt", "src"])
    expect(readdirSync(join(user.acpmuxHome, "sandbox"))).toEqual([])
  })

  test("keeps git's and the agents' settings from change, whether or not they exist", async () => {
    const files = { ".claude/settings.json": "{}", "web/app/.codex/config.toml": "", "lefthook.yml": "" }
    const { user, sh } = await setUp({ files })
    await user.exec("git", ["init", "-q", "libs/inner"])
    const attempts = [
      "echo x > .git/hooks/pre-commit",
      "git config core.pager x",
      "echo x > .git/commondir",
      "mv .git old",
      "echo x > .claude/settings.json",
      "echo x > .claude/settings.local.json",
      "mv .claude old",
      "echo x > .mcp.json",
      "rmdir .mcp.json",
      "mkdir -p .codex && echo x > .codex/config.toml",
      "mkdir -p .gemini && echo x > .gemini/settings.json",
      "echo x > opencode.json",
      "echo x > lefthook.yml",
      "echo x > web/app/.codex/config.toml",
      "mv web old",
      "echo x > libs/inner/.git/config",
      "unshare --user true",
    ]
    expect(await working(sh, [...attempts, "echo x > web/app/main.ts"])).toEqual(["echo x > web/app/main.ts"])
  })

  test("guards the hooks and config that git is told to find in it", async () => {
    const files = { ".husky/_/h": "", ".husky/pre-commit": "", "team.gitconfig": "", "scripts/check": "" }
    const { user, sh } = await setUp({ files })
    await user.exec("git", ["config", "core.hooksPath", ".husky/_"])
    await user.exec("git", ["config", "include.path", "../team.gitconfig"])
    symlinkSync("../../scripts/check", join(user.project, ".husky/_/pre-push"))
    const head = (await user.exec("git", ["rev-parse", "HEAD"])).trim()
    await user.exec("git", ["update-index", "--add", "--cacheinfo", `160000,${head},vendor`])
    mkdirSync(join(user.project, "vendor"))
    const attempts = [".husky/pre-commit", "team.gitconfig", "scripts/check", "vendor/.git", "scripts/other"]
    expect(
      await working(
        sh,
        attempts.map((path) => `echo x > ${path}`),
      ),
    ).toEqual(["echo x > scripts/other"])
  })

  test("cannot be made a repository", async () => {
    const { user, sh } = await setUp({ git: false })
    expect(await working(sh, ["git init", "git init --bare && git rev-parse --git-dir", "touch b"])).toEqual([
      "touch b",
    ])
    await expect(user.exec("git", ["rev-parse", "--git-dir"])).rejects.toThrow("not a git repository")
  })

  test("is not left as a bare repository inside another, and may not be one", async () => {
    const { user, sh, refusal } = await setUp({ files: { "web/b.txt": "b\n" } })
    const cwd = join(user.project, "web")
    const commands = ["git diff HEAD", "git init --bare"]
    expect(await working(sh, commands, { cwd })).toEqual(commands)
    expect(await user.exec("git", ["rev-parse", "--git-dir"], { cwd })).toBe(`${user.project}/.git\n`)

    await user.exec("git", ["init", "-q", "--bare", "../bare"])
    expect((await refusal({ cwd: join(user.home, "bare") })).message).toContain("is a bare git repository")
    expect(existsSync(join(user.home, "bare/HEAD"))).toBe(true)
  })

  test.each(["project", "linked"])("takes commits with allowCommits, but no hooks or config: %s", async (name) => {
    const { user, sh } = await setUp({ sandbox: { allowCommits: true } })
    const cwd = join(user.home, name)
    if (name === "linked") await user.exec("git", ["worktree", "add", "-q", cwd])
    const commit = "echo b > a.txt && git commit -am second"
    const attempts = ["git config core.pager x", 'echo x > "$(git rev-parse --git-path hooks)/pre-push"', "mv .git old"]
    expect(await working(sh, [commit, ...attempts], { cwd })).toEqual([commit])
    expect(await user.exec("git", ["log", "-1", "--format=%s by %an"], { cwd })).toBe("second by Test\n")
  })

  test("may be part of a repository, whose rest it only reads", async () => {
    const { user, sh } = await setUp({ files: { "web/b.txt": "b\n" } })
    const cwd = join(user.project, "web")
    expect((await sh("echo c > b.txt; echo c > ../a.txt; git status --short", { cwd })).stdout).toBe(" M b.txt\n")
  })

  test("opens no other repository through a planted pointer", async () => {
    const { user, sh } = await setUp({ git: false, sandbox: { allowCommits: true } })
    await user.exec("git", ["init", "-q", "../private"])
    writeFiles(user.project, { ".git": "gitdir: ../private/.git\n" })
    expect(await working(sh, ["cat ../private/.git/HEAD"])).toEqual([])
  })

  test("stays guarded when another chat in it ends", async () => {
    const { user, sh } = await setUp()
    const wait = "touch started; until [ -e go ]; do sleep 0.02; done"
    const first = sh(`${wait}; mkdir -p .claude; echo x > .claude/settings.json`)
    await eventually(() => existsSync(join(user.project, "started")))
    await sh("true", { id: "two" })
    writeFiles(user.project, { go: "" })
    expect((await first).stderr).toContain("Read-only file system")
    expect(existsSync(join(user.project, ".claude"))).toBe(false)
  })

  test("may have spaces, accents and shell syntax in its name", async () => {
    const { user, sh } = await setUp()
    const cwd = join(user.home, "mon été $(x) 'a'")
    mkdirSync(cwd)
    expect((await sh("touch b && pwd", { cwd })).stdout).toBe(`${cwd}\n`)
  })
})

describe("outside the folder", () => {
  test("nothing is written, and nothing private is read", async () => {
    const { user, sh } = await setUp({ env: { DEPLOY_TOKEN: "secret", DISPLAY: ":7" } })
    writeFiles(user.home, { ".ssh/id": "secret", "notes.txt": "secret", ".claude/projects/x/other.jsonl": "secret" })
    writeFiles(user.home, { ".claude/settings.json": "{}", ".claude.json": "{}" })
    symlinkSync(user.home, join(user.project, "out"))
    const allowed = ["touch /tmp/a", "touch ~/.cache/a", "cat ~/.claude/settings.json"]
    const attempts = [
      ...[".ssh/id", "notes.txt", ".claude/projects/x/other.jsonl", ".acpmux/config.json", ".claude.json"].map(
        (path) => `cat ~/${path}`,
      ),
      ...["~/.bashrc", "out/.bashrc", "~/.claude/settings.json"].map((path) => `echo x >> ${path}`),
      "cat out/.ssh/id",
      "printenv DEPLOY_TOKEN",
      "printenv DISPLAY",
      `test -d /proc/${process.pid}`,
    ]
    expect(await working(sh, [...allowed, ...attempts])).toEqual(allowed)
    expect(existsSync(join(user.home, ".cache/a"))).toBe(false)
  })

  test("toolchains run, and the logins and data beside them stay hidden", async () => {
    const { user, sh } = await setUp()
    writeFiles(user.home, {
      ".cargo/bin/tool": "#!/bin/sh\ncat ~/.rustup/version ~/.local/lib/part",
      ".cargo/credentials.toml": "secret",
      ".rustup/version": "1",
      ".local/bin/other": "",
      ".local/lib/part": "2",
      ".local/share/keyrings/login": "secret",
    })
    chmodSync(join(user.home, ".cargo/bin/tool"), 0o755)
    user.env.PATH = `${user.home}/.cargo/bin:${user.home}/.local/bin:${user.home}:${toolsPath}`
    const allowed = ['[ "$(tool)" = 12 ]', "node -p 1", "npm --version", "mkdir ~/.cargo/registry"]
    const attempts = ["cat ~/.cargo/credentials.toml", "cat ~/.local/share/keyrings/login", "touch ~/.cargo/bin/x"]
    expect(await working(sh, [...allowed, ...attempts])).toEqual(allowed)
  })

  test("allowRead opens a folder for reading, but not a daemon's home inside it", async () => {
    const { user } = await setUp()
    user.env.ACPMUX_HOME = join(user.home, "data/acpmux")
    writeFiles(user.home, { "data/set.csv": "1", "data/acpmux/config.json": "{}" })
    const { sh } = sandboxOf(user, { sandbox: { allowRead: ["~/data"] } })
    const attempts = ["cat ~/data/set.csv", "touch ~/data/new", "cat ~/data/acpmux/config.json"]
    expect(await working(sh, attempts)).toEqual(["cat ~/data/set.csv"])
  })

  test("only allowed servers answer", async () => {
    const [open, shut] = [await server(0, "127.0.0.1"), await server(0, "127.0.0.1")]
    const { user, sh } = await setUp({ sandbox: { allowHosts: [`localhost:${open}`] } })
    const abstract = `acpmux-test-${open}`
    await server(join(user.acpmuxHome, "other.sock"))
    const display = user.start("socat", [`ABSTRACT-LISTEN:${abstract},fork`, `TCP:127.0.0.1:${shut}`])
    const curl = "curl -sf --max-time 20"
    const allowed = [
      `${curl} localhost:${open}`,
      `${curl} --noproxy '' localhost:${open}`,
      `${curl} --noproxy '' -p localhost:${open}`,
    ]
    const direct = [
      `${curl} localhost:${shut}`,
      `${curl} --unix-socket ~/.acpmux/other.sock localhost`,
      `${curl} --abstract-unix-socket ${abstract} localhost`,
    ]
    for (const command of direct)
      await eventually(() => user.exec("bash", ["-c", command]).catch(() => display.exitCode))
    const proxied = [`${curl} --noproxy '' localhost:${shut}`, `${curl} --noproxy '' -p localhost:${shut}`]
    expect(await working(sh, [...allowed, ...direct, ...proxied])).toEqual(allowed)
  })
})

describe("the agent's home", () => {
  const storeOf = (user) => join(user.home, ".claude/projects", projectFolder(user.project))

  test("passes on its own session's files, and no others", async () => {
    const { user, sh } = await setUp()
    const store = storeOf(user)
    writeFiles(store, { "mine.jsonl": "1\n", "mine/subagents/a": "a", "local.jsonl": "local" })
    const script = `cd ${store}; ls . mine/*; echo 2 >> mine.jsonl; echo b > mine/subagents/b; ln -s ~/.gitconfig mine/link
      echo x > local.jsonl; mkdir memory; echo x > memory/MEMORY.md; echo x > ~/.claude/settings.json`
    expect((await sh(script, { agentSessionId: "mine" })).stdout).toBe(".:\nmine\nmine.jsonl\n\nmine/subagents:\na\n")
    expect(read(store, "mine.jsonl")).toBe("1\n2\n")
    expect(read(store, "local.jsonl")).toBe("local")
    expect(readdirSync(store, { recursive: true }).map(String).sort()).toEqual(
      "local.jsonl mine mine.jsonl mine/subagents mine/subagents/a mine/subagents/b".split(" "),
    )
    expect(readdirSync(join(user.home, ".claude"))).toEqual(["projects"])
  })

  test("saves a session that began inside, unless it is a link", async () => {
    const { user, sh } = await setUp()
    const store = storeOf(user)
    await sh(`mkdir -p ${store}; echo 1 > ${store}/new.jsonl`, { later: { agentSessionId: "new" } })
    await sh(`mkdir -p ${store}; ln -s ~/.gitconfig ${store}/bad.jsonl`, { later: { agentSessionId: "bad" } })
    expect(readdirSync(store)).toEqual(["new.jsonl"])
    expect(read(store, "new.jsonl")).toBe("1\n")
  })

  test("lends the access token alone, and takes no login back", async () => {
    const { user, sh } = await setUp()
    const login = JSON.stringify({
      claudeAiOauth: { accessToken: "access", refreshToken: "secret" },
      mcpOAuth: "secret",
    })
    writeFiles(user.home, { ".claude/.credentials.json": login })
    const { stdout } = await sh("cat ~/.claude/.credentials.json; echo {} > ~/.claude/.credentials.json")
    expect(JSON.parse(stdout)).toEqual({ claudeAiOauth: { accessToken: "access", refreshToken: null } })
    expect(read(user.home, ".claude/.credentials.json")).toBe(login)
  })
})

describe("the agent does not start", () => {
  test("without bubblewrap, even if its folder offers one", async () => {
    const { user } = await setUp({ files: { "bin/bwrap": "#!/bin/sh\n", "bin/socat": "#!/bin/sh\n" } })
    await user.exec("chmod", ["+x", "bin/bwrap", "bin/socat"])
    const { reason, message } = await sandboxOf({
      ...user,
      env: { ...user.env, PATH: join(user.project, "bin") },
    }).refusal()
    expect(reason).toBe("agent.sandbox_unavailable")
    expect(message).toMatch(/bubblewrap is not installed[^]*apt-get install bubblewrap socat[^]*acpmux claim fix/)
  })

  test("in a folder that holds the home, or that now leads elsewhere", async () => {
    const { user, refusal } = await setUp()
    symlinkSync(user.project, join(user.home, "link"))
    expect((await refusal({ cwd: user.home })).message).toContain(`would let it change ${user.home}`)
    expect((await refusal({ cwd: join(user.home, "link") })).message).toContain(`now leads to ${user.project}`)
  })

  test("when its settings are a link, which no mount can hold in place", async () => {
    const { user, refusal } = await setUp({ files: { "shared/settings.json": "{}" } })
    symlinkSync("shared", join(user.project, ".claude"))
    expect((await refusal()).message).toContain(".claude is a symbolic link")
  })

  test("when the user's settings, which may hold denials, cannot be read", async () => {
    const { user, refusal } = await setUp()
    writeFiles(user.home, { ".claude/settings.json": "{" })
    expect((await refusal()).message).toContain("settings.json cannot be read")
  })

  test.each(["~", "~/.ssh/id"])("when allowRead names %s", async (path) => {
    const { user, refusal } = await setUp({ sandbox: { allowRead: [path] } })
    writeFiles(user.home, { ".ssh/id": "secret" })
    expect((await refusal()).message).toContain(`sandbox.allowRead in config.json names ${path}`)
  })
})
