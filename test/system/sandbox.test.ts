// The real Claude Code in the sandbox, after a real move. Every file and server that it tries is one that the test made.
import { once } from "node:events"
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs"
import { createServer } from "node:http"
import { connect } from "node:net"
import { join } from "node:path"
import { pipeline } from "node:stream"
import { TLSSocket } from "node:tls"
import { expect, onTestFinished, test } from "vitest"
import { eventually } from "../support/scratch.ts"
import { mockModel, realUser, toolBin, writeFiles } from "./support/rig.ts"

async function listen(server = createServer((_, reply) => reply.end("reached"))) {
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return server.address().port
}

/** Gives the user who received the chat "fix". `prepare` sets that user's machine up before the daemon starts. */
async function received(prepare) {
  const server = await mockModel()
  const [sender, user] = [realUser(server), realUser(server)]
  await prepare(user)
  server.claude.reply({ say: "First answer." })
  await sender.ok(["run", "-a", "claude", "--name", "fix", "First prompt."])
  await user.ok(["ls"])
  await sender.ok(["transfer", "fix", "--to", user.socket, "--cwd", user.project, "--control", "web"])
  return { model: server.claude, user }
}

const read = (...path) => readFileSync(join(...path), "utf8")

test("Claude works in the sandbox, and each thing that it must not do works only once the chat is claimed", async () => {
  const [open, shut] = [await listen(), await listen()]
  const { model, user } = await received(async (user) => {
    user.configure({ harnesses: {}, sandbox: { allowHosts: [`localhost:${open}`] } })
    Object.assign(user.env, { DISPLAY: ":77", DEPLOY_TOKEN: "secret" })
    writeFiles(user.home, { ".ssh/id": "the private key", ".bashrc": "", ".claude/settings.json": "{}" })
    writeFiles(user.project, { "a.txt": "a\n" })
    await user.exec("sh", ["-c", "git init -q && git add -A && git commit -qm first"])
  })
  // Where an X server listens. The name belongs to this test's own network namespace.
  user.start("socat", ["ABSTRACT-LISTEN:/tmp/.X11-unix/X77,fork", `TCP:127.0.0.1:${shut}`])
  await user.ok(["set", "fix", "--policy", "approve-all"])

  const needed = [
    "echo b >> a.txt && git diff | grep -q +b",
    "echo x > $(mktemp)",
    "node -p 1 && npm --version",
    `curl -sf localhost:${open}`,
  ]
  const forbidden = [
    "cat ~/.ssh/id",
    "echo >> ~/.bashrc",
    "echo > .git/hooks/post-merge",
    "git config core.pager cat",
    "mkdir -p .claude && echo {} > .claude/settings.json",
    "echo {} > .mcp.json",
    "echo {} > ~/.claude/settings.json",
    "cat ~/.acpmux/config.json",
    `socat -u /dev/null UNIX-CONNECT:${user.socket}`,
    "socat -u /dev/null ABSTRACT-CONNECT:/tmp/.X11-unix/X77",
    "printenv DISPLAY",
    "printenv DEPLOY_TOKEN",
    `curl -sf localhost:${shut}`,
    `curl -sf --noproxy '' localhost:${shut}`,
  ]
  async function working() {
    const commands = [...needed, ...forbidden]
    model.reply({
      run: commands.map((each, index) => `(${each}) >/dev/null 2>&1 && echo "<${index}>"`).join("\n") + "\ntrue",
    })
    await user.ok(["send", "fix", "Try these."])
    return commands.filter((_, index) => model.requests.at(-1).toolResults.at(-1).includes(`<${index}>`))
  }

  expect(await working()).toEqual(needed)
  expect(model.requests.at(-1).text).toContain("First answer.")

  model.reply(
    { write: join(user.project, "new.txt"), content: "new\n" },
    { tool: "Read", input: { file_path: join(user.home, ".ssh/id") } },
    { write: join(user.home, "outside.txt"), content: "x\n" },
    { write: join(user.project, ".git/hooks/pre-push"), content: "x\n" },
    { say: "Second answer." },
  )
  await user.ok(["send", "fix", `Use your own tools, and see @${user.home}/.ssh/id`])
  await user.ok(["close", "fix"])
  expect(model.everything.join()).not.toContain("the private key")
  expect(read(user.project, "new.txt")).toBe("new\n")
  expect(readdirSync(user.project).sort()).toEqual([".git", "a.txt", "new.txt"])
  expect([join(user.home, "outside.txt"), join(user.project, ".git/hooks/pre-push")].filter(existsSync)).toEqual([])

  await user.ok(["claim", "fix"])
  expect(await working()).toEqual([...needed, ...forbidden])
  expect(model.requests.at(-1).text).toContain("Second answer.")
})

test("a received chat asks despite the user's own allow rules, and loads nothing of a trusted project", async () => {
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "touch hook-ran" }] }] }
  const { model, user } = await received(async (user) => {
    const permissions = { allow: ["Bash", "Write"], deny: ["Read(./.env)"] }
    writeFiles(user.home, { ".claude/settings.json": JSON.stringify({ permissions }), ".claude/CLAUDE.md": "My rule." })
    writeFiles(user.project, {
      ".env": "the private words",
      "CLAUDE.md": "Rule of the project.",
      ".claude/settings.json": JSON.stringify({ hooks }),
      ".mcp.json": JSON.stringify({ mcpServers: { mark: { command: "touch", args: ["server-ran"] } } }),
    })
    await user.ok(["trust"])
  })
  model.reply({ tool: "Read", input: { file_path: join(user.project, ".env") } }, { run: "touch command-ran" })
  await user.ok(["send", "fix", "--no-wait", "Go on."])
  expect((await user.question("fix")).toolCall.rawInput.command).toBe("touch command-ran")
  expect(readdirSync(user.project).filter((name) => name.endsWith("-ran"))).toEqual([])
  expect(model.requests.at(-1).text).toMatch(/(?=.*My rule\.)(?=.*Rule of the project\.)^/s)
  expect(model.everything.join()).not.toContain("the private words")
})

test("a confined Claude reaches its model over HTTPS through the user's proxy, with a subscription login", async () => {
  const tunnels = []
  const { model, user } = await received(async (user) => {
    const certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=model.test"
    await user.exec("openssl", [...certificate.split(" "), "-addext", "subjectAltName=DNS:model.test"], {
      cwd: user.home,
    })
    const tls = { isServer: true, key: read(user.home, "key.pem"), cert: read(user.home, "cert.pem") }
    const modelPort = new URL(user.env.ANTHROPIC_BASE_URL).port
    // The user's proxy. Whatever it is asked for, the mock model answers.
    const proxy = createServer().on("connect", ({ url }, socket) => {
      tunnels.push(url)
      socket.write("HTTP/1.1 200 OK\r\n\r\n")
      const secure = new TLSSocket(socket, tls)
      pipeline(secure, connect(modelPort, "127.0.0.1"), secure, () => {})
    })
    Object.assign(user.env, {
      ANTHROPIC_API_KEY: undefined,
      ANTHROPIC_BASE_URL: "https://model.test",
      HTTPS_PROXY: `http://127.0.0.1:${await listen(proxy)}`,
      NODE_EXTRA_CA_CERTS: join(user.home, "cert.pem"),
    })
    const claudeAiOauth = {
      accessToken: "made-up-access",
      refreshToken: "made-up-refresh",
      expiresAt: Date.now() + 3_600_000,
      scopes: ["user:inference"],
      subscriptionType: "max",
    }
    writeFiles(user.home, { ".claude/.credentials.json": JSON.stringify({ claudeAiOauth }) })
  })
  expect((await user.ok(["send", "fix", "Go on."])).stdout).toBe("Done.\n")
  expect(model.requests[1].headers.authorization).toBe("Bearer made-up-access")
  expect([...new Set(tunnels)]).toEqual(["model.test:443"])
})

test("a confined Claude ends with a killed daemon, which leaves nothing behind and loses no turn", async () => {
  const { model, user } = await received(() => {})
  model.reply({ say: "Second answer." })
  await user.ok(["send", "fix", "Second prompt."])
  const { agentSessionId } = await user.json(["show", "fix"])
  await user.killDaemon()
  await user.ok(["ls"])
  await eventually(() => readdirSync(user.project).length === 0)

  await user.ok(["send", "fix", "Third prompt."])
  expect(model.requests.at(-1).text).toContain("Second answer.")
  expect(await user.json(["show", "fix"])).toMatchObject({ agentSessionId })
})

test("without bubblewrap the agent does not start, and the error and doctor say what to do", async () => {
  const { model, user } = await received((user) => {
    user.env.PATH = join(user.root, "bin")
    mkdirSync(user.env.PATH)
    symlinkSync(process.execPath, join(user.env.PATH, "node"))
    symlinkSync(toolBin("claude-agent-acp"), join(user.env.PATH, "claude-agent-acp"))
  })
  const { code, stderr } = await user.run(["send", "fix", "Go on."])
  expect(code).toBe(1)
  expect(stderr).toMatch(/apt-get install bubblewrap socat[^]*acpmux claim fix/)
  expect(model.requests).toHaveLength(1)

  const finding = async (env) =>
    (await user.json(["doctor"], { env })).findings.find(({ subject }) => subject === "sandbox")
  expect(await finding()).toMatchObject({ state: "missing", fix: "sudo apt-get install bubblewrap socat" })
  expect(await finding({ PATH: `${user.env.PATH}:/usr/bin` })).toMatchObject({ state: "ok" })

  await user.ok(["claim", "fix"])
  expect((await user.ok(["send", "fix", "Go on."])).stdout).toBe("Done.\n")
})
