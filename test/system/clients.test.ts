// `acpmux acp` between real ACP clients and the real agents. What it sends either way is checked against ACP's schema.
import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Readable, Writable } from "node:stream"
import { client, methods, ndJsonStream } from "@agentclientprotocol/sdk"
import { describe, expect, test } from "vitest"
import { checkFrames, framesIn } from "../acp/schema.ts"
import { bin, eventually } from "../support/scratch.ts"
import { mockModel, realUser, toolsPath, writeFiles } from "./support/rig.ts"

const { session } = methods.agent
const text = (words) => [{ type: "text", text: words }]

/** Puts `acpmux` and the agent on PATH, each behind a script that keeps a copy of its input and output. */
async function setUp(agent, program) {
  const server = await mockModel()
  const user = realUser(server)
  const taps = join(user.root, "taps")
  const tap = (name, command) =>
    `#!/bin/bash\nPATH=${toolsPath}:${taps} exec ${command} "$@" < <(tee ${taps}/${name}.$$.in) > >(tee ${taps}/${name}.$$.out)\n`
  writeFiles(taps, { acpmux: tap("client", `${process.execPath} ${bin}`), [program]: tap("agent", program) })
  await user.exec("chmod", ["-R", "+x", taps])
  user.env.PATH = `${taps}:${toolsPath}`
  await user.ok(["ls"])
  const frames = (name) => framesIn(readFileSync(join(taps, name), "utf8"))
  const check = (name, ours, theirs) =>
    readdirSync(taps)
      .filter((file) => file.startsWith(`${name}.`) && file.endsWith(ours))
      .flatMap((file) => checkFrames(frames(file), frames(file.replace(ours, theirs))))
  return {
    user,
    model: server[agent],
    note: join(user.project, "note.txt"),
    sentToClient: () => check("client", ".out", ".in"),
    sentToAgent: () => check("agent", ".in", ".out"),
  }
}

/** The SDK's client, with the capabilities of an editor. It answers each request with the option of that kind. */
function asEditor(user, args, choose, use) {
  const { stdin, stdout } = user.start("acpmux", ["acp", ...args])
  const updates = []
  return client({ name: "editor" })
    .onNotification(methods.client.session.update, ({ params }) => void updates.push(params.update))
    .onRequest(methods.client.session.requestPermission, async ({ params, signal }) => {
      const kind = await choose(signal)
      return { outcome: { outcome: "selected", optionId: params.options.find((each) => each.kind === kind).optionId } }
    })
    .connectWith(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout)), async (agent) => {
      await agent.request(methods.agent.initialize, {
        protocolVersion: 1,
        clientInfo: { name: "editor", version: "1" },
        clientCapabilities: {
          fs: { readTextFile: true, writeTextFile: true },
          terminal: true,
          _meta: { terminal_output: true, "terminal-auth": true },
        },
      })
      const of = (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind)
      return use(agent, of)
    })
    .finally(() => stdin.end())
}

const words = (updates) => updates.map(({ content }) => content.text)

describe.each([
  ["claude", "claude-agent-acp", "acceptEdits"],
  ["codex", "codex-acp", "workspace-write"],
])("with %s", (agent, program, wideMode) => {
  test("the SDK's client works as an editor does, and finds the chat again after a restart", async () => {
    const { user, model, note, sentToClient, sentToAgent } = await setUp(agent, program)
    const started = join(user.root, "server-started")
    const place = { cwd: user.project, mcpServers: [{ name: "mark", command: "/bin/touch", args: [started], env: [] }] }
    writeFiles(user.project, { "CLAUDE.md": "A rule.", "AGENTS.md": "A rule." })
    const answers = ["allow_once"]
    let wasWithdrawn = false
    const choose = (signal) =>
      answers.shift() ?? new Promise(() => signal.addEventListener("abort", () => (wasWithdrawn = true)))

    const sessionId = await asEditor(user, ["-a", agent], choose, async (editor, of) => {
      const { sessionId } = await editor.request(session.new, place)
      await eventually(() => of("available_commands_update").length > 0)
      model.reply([{ think: "A note." }, { write: note, content: "x\n" }], { say: "Written." })
      const prompt = [
        ...text("Write a note."),
        { type: "resource_link", name: "a.js", uri: `file://${user.project}/a.js` },
        { type: "resource", resource: { uri: `file://${user.project}/b.js`, text: "the selected lines" } },
      ]
      expect(await editor.request(session.prompt, { sessionId, prompt })).toMatchObject({ stopReason: "end_turn" })
      expect([answers, readFileSync(note, "utf8")]).toEqual([[], "x\n"])
      expect(words(of("agent_message_chunk"))).toContain("Written.")
      expect(model.requests[0].text).toContain("the selected lines")
      await eventually(() => existsSync(started))

      model.reply({ write: `${note}2`, content: "x\n" })
      const cancelled = editor.request(session.prompt, { sessionId, prompt: text("Write another.") })
      await user.question(sessionId)
      await editor.notify(session.cancel, { sessionId })
      expect(await cancelled).toMatchObject({ stopReason: "cancelled" })
      await eventually(() => wasWithdrawn)

      await editor.request(session.setMode, { sessionId, modeId: wideMode })
      await user.ok(["send", sessionId, "From the terminal."])
      await eventually(() => of("user_message_chunk").length > 0)
      expect(words(of("user_message_chunk"))).toEqual(["From the terminal."])
      await editor.request(session.close, { sessionId })
      return sessionId
    })
    await user.ok(["daemon", "stop"])
    await user.ok(["ls"])

    await asEditor(user, [], choose, async (editor, of) => {
      const { sessions } = await editor.request(session.list, { cwd: `${user.project}/` })
      expect(sessions).toMatchObject([{ sessionId, cwd: user.project }])
      expect((await editor.request(session.load, { sessionId, ...place })).modes.currentModeId).toBe(wideMode)
      await eventually(() => words(of("user_message_chunk")).includes("From the terminal."))
      await editor.request(session.prompt, { sessionId, prompt: text("Go on.") })
      expect(model.requests.at(-1).text).toContain("Written.")
      await editor.request(session.delete, { sessionId })
      await expect(editor.request(session.load, { sessionId, ...place })).rejects.toMatchObject({ code: -32002 })
    })
    expect(sentToAgent()).toEqual(
      expect.arrayContaining([
        "NewSessionRequest",
        "ResumeSessionRequest",
        "RequestPermissionResponse",
        "CancelNotification",
      ]),
    )
    expect(sentToClient()).toEqual(
      expect.arrayContaining(["InitializeResponse", "RequestPermissionRequest", "LoadSessionResponse", "Error"]),
    )
  })

  test("acpx completes a prompt with a permission request, allowed and denied", async () => {
    const { user, model, note, sentToClient } = await setUp(agent, program)
    user.configure({ harnesses: {}, defaultHarness: agent })
    const acpx = (answer) => user.exec("acpx", ["--agent", "acpmux acp", answer, "exec", "Write a note."])
    model.reply({ write: note, content: "x\n" }, { say: "Written." })
    const output = await acpx("--approve-all")
    expect(output).not.toContain("_acpmux")
    expect(output).toContain("Written.")
    expect(readFileSync(note, "utf8")).toBe("x\n")
    expect(sentToClient()).toContain("RequestPermissionRequest")

    model.reply({ write: `${note}2`, content: "x\n" })
    await expect(acpx("--deny-all")).rejects.toThrow("exited 5")
    expect(existsSync(`${note}2`)).toBe(false)
  })
})
