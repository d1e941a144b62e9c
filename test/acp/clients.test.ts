// What a plain ACP client is sent.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { agent, settle, setUp, until } from "../layers/daemon.ts"
import { checkFrames } from "./schema.ts"

const config = { harnesses: { modal: agent("modal", { modes: ["careful", "wild"] }) } }

const updates = (client, kind) =>
  client.notified("session/update").flatMap(({ update }) => (update.sessionUpdate === kind ? update : []))
const texts = (client, kind) => updates(client, kind).map(({ content }) => content.text)

const twoClients = Effect.gen(function* () {
  const { machine, daemon, client: editor } = yield* setUp({ config })
  const sessionId = yield* editor.newChat({ harness: "modal" })
  return { machine, editor, sessionId, other: yield* daemon.connect() }
})

it.scoped("sees the prompts and the mode changes of other clients, and no echo of its own prompts", () =>
  Effect.gen(function* () {
    const { editor, other, sessionId } = yield* twoClients
    yield* editor.prompt(sessionId, "mine")
    yield* other.prompt(sessionId, "theirs")
    yield* editor.prompt(sessionId, "mine again", { promptId: "chosen" })
    yield* other.call("session/set_mode", { sessionId, modeId: "wild" })
    yield* until(() => updates(editor, "current_mode_update").at(-1)?.currentModeId === "wild")
    expect(texts(editor, "user_message_chunk")).toEqual(["theirs"])
    expect(texts(other, "user_message_chunk")).toEqual(["mine again"])
    const frames = editor.received.map(({ message }) => message)
    expect(checkFrames(frames, [])).toEqual(["SessionNotification"])
  }),
)

it.scoped("is told when the agent has to start afresh", () =>
  Effect.gen(function* () {
    const { machine, editor, other, sessionId } = yield* twoClients
    yield* editor.prompt(sessionId, "first")
    yield* other.call("session/close", { sessionId })
    machine.agentsForget = true
    yield* editor.prompt(sessionId, "second")
    expect(texts(editor, "agent_message_chunk")[1]).toContain("starts afresh")
  }),
)

it.scoped("is asked nothing about a chat that it has closed", () =>
  Effect.gen(function* () {
    const { editor, other, sessionId } = yield* twoClients
    yield* editor.call("session/close", { sessionId })
    yield* other.begin(sessionId, "!ask edit Edit a file")
    yield* until(() => other.notified("session/request_permission").length > 0)
    yield* settle
    expect(editor.notified("session/request_permission")).toEqual([])
  }),
)

it("the schema check refuses a frame that is not ACP", () => {
  const update = { sessionUpdate: "agent_message_chunk", content: { type: "text" } }
  const notice = { jsonrpc: "2.0", method: "session/update", params: { sessionId: "a", update } }
  expect(() => checkFrames([notice], [])).toThrow("SessionNotification")
  const answer = { jsonrpc: "2.0", id: 1, result: null }
  expect(() => checkFrames([answer], [{ id: 1, method: "session/set_mode" }])).toThrow("SetSessionModeResponse")
})
