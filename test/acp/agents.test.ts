// The daemon as an ACP client, toward an agent whose every frame the test writes.
import { createInterface } from "node:readline"
import { PassThrough } from "node:stream"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { makeMachine, setUp, until } from "../layers/daemon.ts"

/** It answers the handshake by itself. */
const withPuppet = ({ family = "puppet", capabilities = {} } = {}) =>
  Effect.gen(function* () {
    const machine = makeMachine({ config: { harnesses: { puppet: { argv: ["puppet"], family } } } })
    const puppet = { heard: [], starts: 0 }
    const answers = {
      initialize: { protocolVersion: 1, agentCapabilities: { loadSession: true, ...capabilities } },
      "session/new": { sessionId: "s" },
      "session/load": null,
    }
    machine.processes.spawn = () =>
      Effect.sync(() => {
        const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()]
        puppet.send = (frame) => stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`)
        createInterface({ input: stdin }).on("line", (line) => {
          const frame = JSON.parse(line)
          puppet.heard.push(frame)
          if (frame.method in answers) puppet.send({ id: frame.id, result: answers[frame.method] })
        })
        return { pid: ++puppet.starts, stdin, stdout, stderr, exited: Effect.never }
      })
    puppet.hears = (method) => until(() => puppet.heard.find((each) => each.method === method && !each.isAnswered))
    puppet.answerPrompt = (answer) =>
      Effect.map(puppet.hears("session/prompt"), (frame) => {
        frame.isAnswered = true
        puppet.send({ id: frame.id, ...answer })
        return frame.params.prompt
      })
    const { client } = yield* setUp({}, machine)
    return { machine, client, puppet, newChat: (params) => client.newChat({ harness: "puppet", ...params }) }
  })

const done = { result: { stopReason: "end_turn" } }

it.scoped("a cancelled turn approves nothing more, and ends as cancelled though the agent answers with an error", () =>
  Effect.gen(function* () {
    const { client, puppet, newChat } = yield* withPuppet()
    const sessionId = yield* newChat({ policy: "approve-all" })
    const turn = yield* client.begin(sessionId, "go")
    yield* client.call("session/cancel", { sessionId })
    yield* puppet.hears("session/cancel")
    const options = [{ optionId: "yes", name: "Yes", kind: "allow_once" }]
    const params = { sessionId: "s", toolCall: { toolCallId: "t" }, options }
    puppet.send({ id: "late", method: "session/request_permission", params })
    const { result } = yield* until(() => puppet.heard.find(({ id }) => id === "late"))
    expect(result).toEqual({ outcome: { outcome: "cancelled" } })
    yield* puppet.answerPrompt({ error: { code: -32603, message: "aborted" } })
    expect((yield* Fiber.join(turn)).stopReason).toBe("cancelled")
  }),
)

it.scoped.each([
  [{ code: -32000, message: "Authentication required" }, "agent.auth_required", 2],
  [{ code: -32002, message: "Resource not found" }, "agent.error", 2],
  [{ code: -32003, message: "Spent" }, "agent.usage_limit", 1],
  [{ code: -32603, message: "Overloaded" }, "agent.error", 1],
])("after the error %j, the agent is restarted only if it must be", ([error, reason, starts]) =>
  Effect.gen(function* () {
    const { client, puppet, newChat } = yield* withPuppet()
    const sessionId = yield* newChat()
    const [failure] = yield* Effect.all(
      [Effect.flip(client.prompt(sessionId, "one")), puppet.answerPrompt({ error })],
      {
        concurrency: 2,
      },
    )
    expect(failure.reason).toBe(reason)
    const next = yield* client.begin(sessionId, "two")
    expect(yield* puppet.answerPrompt({ result: null })).toEqual([{ type: "text", text: "two" }])
    expect([(yield* Fiber.join(next)).stopReason, puppet.starts]).toEqual(["end_turn", starts])
  }),
)

it.scoped("an agent is sent only what it says that it takes, and nothing is dropped silently", () =>
  Effect.gen(function* () {
    const { client, puppet, newChat } = yield* withPuppet()
    const local = { name: "local", command: "/bin/tool", args: [], env: [] }
    const sessionId = yield* newChat({ mcpServers: [local, { type: "http", name: "wiki", url: "u", headers: [] }] })
    expect((yield* puppet.hears("session/new")).params.mcpServers).toEqual([local])
    expect((yield* client.events(sessionId, "setting_failed"))[0].msg.error).toContain("wiki")

    const send = (block) => client.call("session/prompt", { sessionId, prompt: [block] })
    const refusal = yield* Effect.flip(send({ type: "image", data: "AA==", mimeType: "image/png" }))
    expect(refusal.message).toContain("takes no image")
    yield* Effect.fork(send({ type: "resource", resource: { uri: "file:///a.js", text: "let a" } }))
    expect(yield* puppet.answerPrompt(done)).toEqual([{ type: "text", text: "file:///a.js:\n\nlet a" }])
  }),
)

it.scoped("an untrusted project's instructions are passed on from its top down, but not through a link out of it", () =>
  Effect.gen(function* () {
    const capabilities = { sessionCapabilities: { systemPrompt: {} } }
    const { machine, puppet, newChat } = yield* withPuppet({ family: "claude", capabilities })
    const { project, userHome } = machine
    machine.write(`${userHome}/CLAUDE.md`, "private")
    machine.write(`${project}/.git/HEAD`, "")
    machine.write(`${project}/CLAUDE.md`, "outer")
    machine.write(`${project}/web/CLAUDE.md`, "inner")
    machine.disk.symlinkSync(`${userHome}/CLAUDE.md`, `${project}/web/CLAUDE.local.md`)
    yield* newChat({ cwd: `${project}/web` })
    const { content } = (yield* puppet.hears("session/new")).params.systemPrompt
    expect(content.map(({ text }) => text.split("\n").at(-1))).toEqual(["outer", "inner"])
  }),
)

it.scoped("an agent that cannot leave a project's config off starts there only once the folder is trusted", () =>
  Effect.gen(function* () {
    const { machine, client, puppet, newChat } = yield* withPuppet({ family: "opencode" })
    machine.write(`${machine.project}/opencode.json`, {})
    expect((yield* Effect.flip(newChat())).message).toContain(`acpmux trust ${machine.project}`)
    expect(puppet.starts).toBe(0)
    yield* client.call("acp.trust.set", { cwd: machine.project, level: "trusted" })
    yield* newChat()
    expect(puppet.starts).toBe(1)
  }),
)
