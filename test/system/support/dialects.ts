// The two model APIs, as far as the agents use them: each turns the parts of a reply into server-sent events.
import { randomUUID } from "node:crypto"

const newId = (prefix) => `${prefix}_${randomUUID().replaceAll("-", "")}`

function claudeBlock(part) {
  if (part.say !== undefined)
    return [
      { type: "text", text: "" },
      { type: "text_delta", text: part.say },
    ]
  if (part.think !== undefined) {
    return [
      { type: "thinking", thinking: "", signature: "" },
      { type: "thinking_delta", thinking: part.think },
      { type: "signature_delta", signature: btoa(newId("signature")) },
    ]
  }
  const [name, input] = part.run
    ? ["Bash", { command: part.run }]
    : part.write
      ? ["Write", { file_path: part.write, content: part.content }]
      : [part.tool, part.input ?? {}]
  return [
    { type: "tool_use", id: newId("toolu"), name, input: {} },
    { type: "input_json_delta", partial_json: JSON.stringify(input) },
  ]
}

const claude = {
  path: "/v1/messages",
  isTurn: (body) => body.tools?.length > 0,
  toolResults: ({ messages }) =>
    messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => textOf(content)),
  userTexts: ({ messages }) => userTextsOf(messages),
  opening: ({ model }) => ({
    type: "message_start",
    message: { id: newId("msg"), type: "message", role: "assistant", model, content: [], usage },
  }),
  part(part, index) {
    const [block, ...deltas] = claudeBlock(part)
    return [
      { type: "content_block_start", index, content_block: block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]
  },
  closing(parts) {
    const callsTool = parts.some((part) => part.run ?? part.write ?? part.tool)
    return [
      { type: "message_delta", delta: { stop_reason: callsTool ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ]
  },
}

/** Codex's model has one tool, which runs JavaScript that calls the others. */
function codexScript(part) {
  const call = (tool, input) => `text(await tools.${tool}(${JSON.stringify(input)}))`
  if (part.run) {
    const escalation = part.escalate && { sandbox_permissions: "require_escalated", justification: "It is needed" }
    return call("exec_command", { cmd: part.run, ...escalation })
  }
  if (part.write) {
    const lines = part.content.replace(/\n$/, "").replace(/^/gm, "+")
    return call("apply_patch", `*** Begin Patch\n*** Add File: ${part.write}\n${lines}\n*** End Patch`)
  }
  return part.script ?? call(part.tool, part.input ?? {})
}

function codexItem(part) {
  if (part.say !== undefined) {
    return { type: "message", id: newId("msg"), role: "assistant", content: [{ type: "output_text", text: part.say }] }
  }
  if (part.think !== undefined) {
    const summary = [{ type: "summary_text", text: part.think }]
    return { type: "reasoning", id: newId("rs"), summary, encrypted_content: btoa(newId("sealed")) }
  }
  return { type: "custom_tool_call", id: newId("ctc"), call_id: newId("call"), name: "exec", input: codexScript(part) }
}

const codex = {
  path: "/v1/responses",
  isTurn: (body, headers) => body.text?.format === undefined && headers["x-openai-subagent"] === undefined,
  toolResults: ({ input }) => input.filter(({ type }) => type?.endsWith("_output")).map(({ output }) => textOf(output)),
  userTexts: ({ input }) => userTextsOf(input),
  opening: () => ({ type: "response.created", response: { id: newId("resp") } }),
  part(part, output_index) {
    const item = codexItem(part)
    const streamed = [
      { type: "response.output_item.added", output_index, item: { ...item, content: [] } },
      { type: "response.output_text.delta", output_index, content_index: 0, item_id: item.id, delta: part.say },
    ]
    return [...(item.type === "message" ? streamed : []), { type: "response.output_item.done", output_index, item }]
  },
  closing: () => [
    { type: "response.completed", response: { id: newId("resp"), usage: { ...usage, total_tokens: 60 } } },
  ],
}

const usage = { input_tokens: 50, output_tokens: 10 }

const textsOf = (content) =>
  typeof content === "string" ? [content] : (content ?? []).flatMap(({ text }) => text ?? [])
const textOf = (content) => textsOf(content).join("\n")
const userTextsOf = (items) => items.filter(({ role }) => role === "user").flatMap(({ content }) => textsOf(content))

export const dialects = { claude, codex }
