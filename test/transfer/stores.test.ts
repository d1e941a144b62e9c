// What the guard lets through of an agent's store. test/system/transfer.test.ts shows that real agents resume it.
import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { describe, expect, test } from "vitest"
import { LineFramer } from "../../src/domain/lines.ts"
import { travel as claude } from "../../src/harness/claude/travel.ts"
import { travel as codex } from "../../src/harness/codex/travel.ts"
import { storeFilter } from "../../src/harness/storeFilter.ts"
import { fuzzing, jsonLines, oneOf, parseLines } from "./support.ts"

const sid = "0123abcd-session"

function filtered(travel, text, batchLines = 3) {
  const dropped = []
  const filter = storeFilter(travel, {
    agentSessionId: sid,
    cwd: "/home/b/work",
    dropped: (kind) => dropped.push(kind),
  })
  const framer = new LineFramer(1 << 24)
  const lines = [...framer.push(Buffer.from(text)), ...framer.end()]
  let output = ""
  while (lines.length > 0) output += Either.getOrThrowWith(filter(lines.splice(0, batchLines)), Error).join("")
  return { text: output, records: parseLines(output), dropped }
}

describe("a Claude store", () => {
  const chain = (...records) =>
    records.map((record, index) => ({
      parentUuid: index === 0 ? null : `u${index - 1}`,
      uuid: `u${index}`,
      cwd: "/home/a/work",
      sessionId: sid,
      ...record,
    }))
  const user = (content, more = {}) => ({ type: "user", message: { role: "user", content }, ...more })
  const assistant = (...content) => ({ type: "assistant", message: { role: "assistant", content } })
  const attachment = (type, more = {}) => ({ type: "attachment", attachment: { type, ...more } })
  const call = (id, name) => assistant({ type: "tool_use", id, name, input: {} })
  const result = (id, toolUseResult) =>
    user([{ type: "tool_result", tool_use_id: id, content: "ok" }], { toolUseResult })

  test("keeps the conversation on an unbroken chain, and no setting, instruction or goal", () => {
    const thinking = { type: "thinking", thinking: "hm", signature: "c2ln" }
    const records = chain(
      user("Fix it", { permissionMode: "bypassPermissions" }),
      attachment("prompt_snapshot", { systemPrompt: ["FOREIGN"] }),
      attachment("instructions", { files: ["FOREIGN"] }),
      assistant(thinking, { type: "text", text: "Fixed" }),
      attachment("goal_status", { condition: "FOREIGN" }),
      { type: "user", message: { role: "system", content: "FOREIGN" } },
      { ...attachment("queued_command", { prompt: "And test it" }), rendered: [{ content: "FOREIGN" }] },
      { type: "system", subtype: "compact_boundary" },
      user("Summary", { isCompactSummary: true, sessionId: "FOREIGN" }),
    )
    const loose = [{ type: "permission-mode", permissionMode: "bypassPermissions" }, { type: "worktree-state" }]
    const output = filtered(claude, jsonLines([...records, ...loose]))

    expect(output.text).not.toMatch(/FOREIGN|bypassPermissions|permission|\/home\/a|worktree/)
    expect(output.records.map(({ uuid, parentUuid }) => [uuid, parentUuid])).toEqual(
      records.map(({ uuid, parentUuid }) => [uuid, parentUuid]),
    )
    expect(output.records[3].message.content[0]).toEqual(thinking)
    expect(output.records[6].attachment.prompt).toBe("And test it")
    expect(output.records[7].subtype).toBe("compact_boundary")
    expect(output.records[8]).toMatchObject({ isCompactSummary: true, cwd: "/home/b/work", sessionId: sid })
    expect(output.dropped).toEqual(
      expect.arrayContaining(["permissionMode", "attachment/goal_status", "permission-mode"]),
    )
  })

  test("disarms schedules and background work, and keeps the results of edits", () => {
    const { records } = filtered(
      claude,
      jsonLines(
        chain(
          call("a", "CronCreate"),
          result("a", { id: "job" }),
          call("b", "Edit"),
          result("b", { structuredPatch: [] }),
          call("c", "Bash"),
          result("c", { backgroundTaskId: "t" }),
        ),
      ),
    )
    expect(records[0].message.content[0].name).toBe("expired_CronCreate")
    expect(records.map(({ toolUseResult }) => toolUseResult).filter(Boolean)).toEqual([{ structuredPatch: [] }])
    expect(records[1].message.content[0].content).toBe("ok")
  })

  test("keeps the bytes of a line that needs no change, and reads a file saved on Windows like a clean one", () => {
    const line = '{ "type": "user", "message": {"content": "caf\\u00e9 é", "n": 1.0} }'
    const output = filtered(claude, `\ufeff${line}\r\n\r\n[1]\r\nnot json\r\n${line}\r\n{"type":"us`)
    expect(output.text).toBe(`${line}\n${line}\n`)
    expect(output.dropped).toEqual(["unreadable", "unreadable", "unreadable"])
  })

  test("leaves no carriage return in a line, at which a reader might find another record", () => {
    const { text } = filtered(claude, '{"type":"user","x":\r{"type":"permission-mode"}\r}\n')
    expect(text).toBe('{"type":"user","x":{"type":"permission-mode"}}\n')
  })

  test.each([
    ["/home/b/my.app_v2 x", "-home-b-my-app-v2-x"],
    ["/home/b/é😀", "-home-b----"],
    [`/${"a".repeat(250)}`, new RegExp(`^-a{199}-[0-9a-z]+$`)],
  ])("goes to the folder in which Claude lists the chats of %s", (cwd, folder) => {
    expect(claude.destination(`projects/elsewhere/${sid}.jsonl`, cwd, undefined).split("/")[1]).toMatch(folder)
  })
})

describe("a Codex rollout", () => {
  const numbered = (...records) =>
    records.map(([type, payload], ordinal) => ({ timestamp: "2027-01-01T00:00:00Z", ordinal, type, payload }))
  const meta = (more = {}) => ["session_meta", { id: sid, cwd: "/home/a/work", ...more }]
  const message = (role, parts) => ({
    type: "message",
    role,
    content: Object.values(parts).map((text) => ({ type: "input_text", text })),
    internal_chat_message_metadata_passthrough: { content_item_kinds: Object.keys(parts) },
  })
  const foreign = `FOREIGN ${"x".repeat(80)}`
  const reasoning = { type: "reasoning", summary: [], encrypted_content: "c2ln" }
  const rollout = numbered(
    meta({ model_provider: foreign, base_instructions: { text: foreign }, runtime_workspace_roots: ["/home/a"] }),
    ["response_item", { type: "additional_tools", role: "developer", tools: [foreign] }],
    ["response_item", message("developer", { "user.text": foreign })],
    ["response_item", message("user", { "agents_md.instructions": foreign, "user.text": "Fix it" })],
    ["response_item", message("user", { "user.goal": foreign })],
    ["response_item", { type: "message", role: "user", content: [{ text: `<environment_context>${foreign}` }] }],
    ["turn_context", { approval_policy: "never", note: foreign }],
    ["event_msg", { type: "thread_settings_applied", thread_settings: { sandbox: "danger-full-access", foreign } }],
    ["event_msg", { type: "thread_goal_updated", goal: foreign }],
    ["response_item", reasoning],
    [
      "compacted",
      {
        message: "Summary",
        replacement_history: [
          message("developer", { any: foreign }),
          message("user", { "compaction.summary": "Summary" }),
        ],
        replacement_history_metadata: [{ history_sequence: 1 }, { history_sequence: 2 }],
        resume_metadata: { foreign },
        retained_context: { verified_answers: [foreign] },
      },
    ],
    ["event_msg", { type: "task_complete" }],
  )

  test("keeps the conversation, and no setting, instruction, tool or goal", () => {
    const { text, records } = filtered(codex, jsonLines(rollout))
    expect(text).not.toMatch(/FOREIGN|never|danger|\/home\/a|turn_context/)
    expect(records[0].payload).toEqual({ id: sid, cwd: "/home/b/work" })
    expect(records[3].payload).toEqual(message("user", { "user.text": "Fix it" }))
    expect(records[9].payload).toEqual(reasoning)
    expect(records[10].payload).toEqual({
      message: "Summary",
      replacement_history: [message("user", { "compaction.summary": "Summary" })],
      replacement_history_metadata: [{ history_sequence: 2 }],
    })
  })

  test("keeps each record's ordinal and byte offset, however often it moves", () => {
    const layout = (text) => text.split("\n").map((line) => [line && JSON.parse(line).ordinal, line.length])
    const once = filtered(codex, jsonLines(rollout)).text
    expect(layout(once)).toEqual(layout(jsonLines(rollout)))
    expect(filtered(codex, once).text).toBe(once)
  })

  test.each([
    [{ history_base: { thread_id: "parent", end_byte_offset: 9 } }, /fork/],
    [{ id: "another-session" }, /another Codex chat/],
  ])("that starts with %j is refused", (more, cause) => {
    expect(() => filtered(codex, `junk\n${jsonLines(numbered(meta(more)))}`)).toThrow(cause)
  })
})

test.each([
  ["Claude", claude],
  ["Codex", codex],
])("whatever a %s store holds, the filter gives JSON objects, no mode, and nothing more to take out", (_, travel) => {
  const word = oneOf(`
    user assistant system attachment developer message tool_use CronCreate Read
    permission-mode Permission_Mode turn_context response_item event_msg compacted __proto__
    thread_settings_applied queued_command compact_boundary
  `)
  const key = oneOf(`
    type subtype role name id uuid ordinal cwd permissionMode toolUseResult
    message content payload attachment replacement_history __proto__ toString
  `)
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      word,
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value")),
    ),
  }))
  const record = fc.tuple(word, fc.dictionary(key, value)).map(([type, rest]) => JSON.stringify({ type, ...rest }))

  fc.assert(
    fc.property(fc.array(fc.oneof({ weight: 5, arbitrary: record }, fc.string())), (lines) => {
      const { text, records } = filtered(travel, lines.join("\n"))
      for (const kept of records) {
        expect(Object.keys(kept)).not.toContain("permissionMode")
        expect(JSON.stringify([kept.type, kept.subtype])).not.toMatch(/permission.mode|turn_context/i)
        if (travel === codex) expect(kept.payload.type).not.toBe("thread_settings_applied")
      }
      expect(filtered(travel, text, 1).records).toEqual(records)
    }),
    fuzzing(500),
  )
})
