// Writes chats as each version of each agent stores them. Every method gives the records for one thing that happens.

const timestamp = "2026-03-01T10:00:00.000Z"

function claude({ id, cwd, random }, isOld) {
  let parentUuid = null
  let tasks = []
  let lastTaskId = 0
  const place = { userType: "external", cwd, sessionId: id, version: isOld ? "1.0.80" : "2.1.358", gitBranch: "main" }
  const row = (body, rest = {}, isSidechain = false) => {
    const uuid = random.uuid()
    const fields = isOld
      ? { ...place, ...body, uuid, timestamp, ...rest }
      : { ...body, uuid, timestamp, ...rest, ...place }
    const record = { parentUuid, isSidechain, ...fields }
    if (!isSidechain) parentUuid = uuid
    return record
  }
  const user = (content, rest?, isSidechain?) =>
    row({ type: "user", message: { role: "user", content } }, rest, isSidechain)
  const usage = {
    input_tokens: 4,
    cache_creation_input_tokens: 310,
    cache_read_input_tokens: 51_200,
    output_tokens: 95,
  }
  const assistant = (block, rest?, model = "claude-test") => {
    const head = { id: `msg_${random.hex(24)}`, type: "message", role: "assistant", model }
    const message = { ...head, content: [block], stop_reason: null, stop_sequence: null, usage }
    return row({ message, requestId: `req_${random.hex(24)}`, type: "assistant" }, rest)
  }
  const tool = (name, input, content, toolUseResult, hasFailed = false) => {
    const callId = `toolu_${random.hex(24)}`
    const result = hasFailed
      ? { type: "tool_result", content, is_error: true, tool_use_id: callId }
      : { tool_use_id: callId, type: "tool_result", content }
    return [assistant({ type: "tool_use", id: callId, name, input }), user([result], { toolUseResult })]
  }
  const attachment = (fields) => row({ attachment: fields, type: "attachment" })

  return {
    path: `.claude/projects/${cwd.replace(/[^A-Za-z0-9]/g, "-")}/${id}.jsonl`,
    tool,
    user,
    attachment,
    open: () => [{ type: isOld ? "summary" : "queue-operation", summary: "A title", sessionId: id }],
    prompt: (text) => [user(isOld ? text : [{ type: "text", text }])],
    reply: (text) => [assistant({ type: "text", text })],
    think: (text) => [assistant({ type: "thinking", thinking: text, signature: random.hex(64) })],
    read: (path, content) =>
      tool("Read", { file_path: path }, content, { type: "text", file: { filePath: path, content } }),
    run: (command, exitCode, output) =>
      exitCode === 0
        ? tool("Bash", { command }, output, { stdout: output, stderr: "" })
        : tool("Bash", { command }, `Exit code ${exitCode}\n${output}`, `Error: ${output}`, true),
    edit: (path, body) =>
      tool("Edit", { file_path: path, old_string: "old", new_string: body }, "Updated.", {
        filePath: path,
        newString: body,
      }),
    failedEdit: (path) =>
      tool("Edit", { file_path: path }, "<tool_use_error>Not found</tool_use_error>", "Error", true),
    plan(steps) {
      if (isOld)
        return tool("TodoWrite", { todos: steps.map(({ text, status }) => ({ content: text, status })) }, "Ok", {})
      const update = (taskId, status) => tool("TaskUpdate", { taskId, status }, "Updated", { success: true })
      const deleted = tasks.flatMap((taskId) => update(taskId, "deleted"))
      tasks = steps.map(() => `${++lastTaskId}`)
      return [
        ...deleted,
        ...steps.flatMap(({ text }, at) =>
          tool("TaskCreate", { subject: text }, "Created", { task: { id: tasks[at] } }),
        ),
        ...steps.flatMap(({ status }, at) => (status === "pending" ? [] : update(tasks[at], status))),
      ]
    },
    compact(summary) {
      const logicalParentUuid = parentUuid
      parentUuid = null
      const boundary = row({ logicalParentUuid, type: "system", subtype: "compact_boundary", content: "Compacted" })
      return [boundary, user(summary, { isCompactSummary: true })]
    },
    limit: (text) => [assistant({ type: "text", text }, { isApiErrorMessage: true }, "<synthetic>")],
    injected: (text) => [
      user(`<system-reminder>\n${text}\n</system-reminder>`),
      user(text, { isMeta: true }),
      user(`<local-command-stdout>${text}</local-command-stdout>`),
      user(text, {}, true),
      ...(isOld
        ? []
        : [attachment({ type: "instructions", content: text }), { type: "api-request-blob", message: text }]),
    ],
    /** A turn that the user took back. */
    rewound(write) {
      const before = parentUuid
      const records = write()
      parentUuid = before
      return records
    },
  }
}

/** `items` is today's rollout, `events` the one before it, and `bare` the first, with no envelope. */
function codex({ id, cwd, random }, era) {
  let ordinal = 0
  const record = (type, payload) => ({ timestamp, ...(era === "items" && { ordinal: ordinal++ }), type, payload })
  const item = (payload) => (era === "bare" ? payload : record("response_item", payload))
  const event = (payload) => (era === "bare" ? [] : [record("event_msg", payload)])
  const completed = (type, fields) =>
    event({ type: "item_completed", thread_id: id, turn_id: id, item: { type, id: random.uuid(), ...fields } })
  const message = (role, text) =>
    item({ type: "message", role, content: [{ type: role === "assistant" ? "output_text" : "input_text", text }] })
  const call = (type, name, fields, output, between = () => []) => {
    const call_id = `call_${random.hex(24)}`
    return [item({ type, name, ...fields, call_id }), ...between(), item({ type: `${type}_output`, call_id, output })]
  }
  const tool = (name, args, output) => call("function_call", name, { arguments: JSON.stringify(args) }, output)
  const script = (input, output, between?) =>
    call("custom_tool_call", "exec", { input }, [{ type: "input_text", text: output }], between)
  const withCode = (output, exit_code) => JSON.stringify({ output, metadata: { exit_code, duration_seconds: 0.1 } })

  function run(cmd, exit_code, output) {
    const command = ["bash", "-lc", cmd]
    if (era === "items") {
      const status = exit_code === 0 ? "completed" : "failed"
      return script(`text(await tools.exec_command(${JSON.stringify({ cmd })}))`, output, () =>
        completed("CommandExecution", { command, status, aggregated_output: output, exit_code }),
      )
    }
    return era === "bare" || random.next() < 0.5
      ? tool("shell", { command }, withCode(output, exit_code))
      : tool(
          "exec_command",
          { cmd },
          `Wall time: 0.1 seconds\nProcess exited with code ${exit_code}\nOutput:\n${output}`,
        )
  }

  function edit(path, body, hasFailed = false) {
    const patch = `*** Begin Patch\n*** Update File: ${path}\n@@\n+${body}\n*** End Patch`
    const output = withCode(hasFailed ? "No such line" : "Success.", hasFailed ? 1 : 0)
    if (era === "bare") return tool("shell", { command: ["apply_patch", patch] }, output)
    if (era === "events") return call("custom_tool_call", "apply_patch", { input: patch }, output)
    const changes = { [path]: { type: "update", unified_diff: body, move_path: null } }
    return script(`await tools.apply_patch(${JSON.stringify(patch)})`, "{}", () =>
      completed("FileChange", { changes, status: hasFailed ? "failed" : "completed" }),
    )
  }

  const said = (type, oldType, text) =>
    era === "items" ? completed(type, { content: [{ type: "text", text }] }) : event({ type: oldType, message: text })

  return {
    path: `.codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-${id}.jsonl`,
    tool,
    script,
    run,
    edit,
    open: (meta = {}) => [
      era === "bare" ? { id, timestamp, instructions: null } : record("session_meta", { id, timestamp, cwd, ...meta }),
      message("user", `<environment_context>\n  <cwd>${cwd}</cwd>\n</environment_context>`),
      era === "bare" ? { record_type: "state" } : record("turn_context", { cwd, model: "gpt-test" }),
    ],
    prompt: (text) => [message("user", text), ...said("UserMessage", "user_message", text)],
    reply: (text) => [...said("AgentMessage", "agent_message", text), message("assistant", text)],
    think: (text) => [
      item({ type: "reasoning", summary: [{ type: "summary_text", text }], encrypted_content: random.hex(64) }),
    ],
    read: (path, content) => run(`cat ${path}`, 0, content),
    failedEdit: (path) => edit(path, "new", true),
    plan(steps) {
      const plan = steps.map(({ text, status }) => ({ step: text, status }))
      if (era !== "items") return tool("update_plan", { plan }, "Plan updated")
      const entries = plan.map(({ step, status }) => `{ step: ${JSON.stringify(step)}, status: '${status}' }`)
      return script(`await tools.update_plan({ plan: [${entries.join(", ")}] })`, "{}")
    },
    injected: (text) => [
      message("developer", text),
      message("user", `<user_instructions>\n${text}\n</user_instructions>`),
      message("user", `# AGENTS.md instructions for ${cwd}\n\n${text}`),
    ],
    ...(era !== "bare" && {
      compact: (summary) => [record("compacted", { message: summary })],
      limit: (text) =>
        event(era === "items" ? { type: "task_complete", error: { message: text } } : { type: "error", message: text }),
      rewound: (write) => [...write(), ...event({ type: "thread_rolled_back", num_turns: 1 })],
    }),
  }
}

/** acpmux's own log, with the session.json that goes beside it. */
function acpmux({ id, cwd, random }) {
  let seq = 0
  let turnId
  const record = (dir, kind, msg) => ({ seq: ++seq, at: 1, dir, kind, msg })
  const update = (kind, fields, suffix = "") =>
    record("in", kind + suffix, { method: "session/update", params: { update: { sessionUpdate: kind, ...fields } } })
  const chunk = (kind, text, fields = {}, suffix?) =>
    update(kind, { content: { type: "text", text }, ...fields }, suffix)
  const tool = (start, end) => {
    const toolCallId = random.uuid()
    return [
      update("tool_call", { toolCallId, status: "pending", ...start }),
      update("tool_call_update", { toolCallId, ...end }),
    ]
  }
  return {
    path: `.acpmux/sessions/${id}/events/000001.ndjson`,
    sessionFile: () => ({
      schema: "acpmux.session.v1",
      id,
      name: `chat-${id.slice(0, 8)}`,
      harness: "alpha",
      family: "alpha",
      cwd,
      status: "idle",
      createdAt: 1,
      updatedAt: 1,
      lastSeq: seq,
      settledSeq: seq,
      turnCount: 1,
    }),
    open: () => [record("mux", "created", {})],
    prompt: (text) => [record("mux", "user_message", { text, turnId: (turnId = random.uuid()), promptId: turnId })],
    // Cut into chunks at any place, also inside a secret.
    reply: (text) => text.match(/[^]{1,37}/gu).map((piece) => chunk("agent_message_chunk", piece)),
    think: (text) => [chunk("agent_thought_chunk", text)],
    read: (path, content) => tool({ kind: "read", locations: [{ path }] }, { status: "completed", rawOutput: content }),
    run: (command, exit_code, data) =>
      tool(
        { kind: "execute", title: "Terminal", rawInput: { command } },
        {
          status: exit_code === 0 ? "completed" : "failed",
          _meta: { terminal_output_delta: { data }, terminal_exit: { exit_code } },
        },
      ),
    edit: (path, newText) =>
      tool({ kind: "edit", content: [{ type: "diff", path, newText }] }, { status: "completed" }),
    failedEdit: (path) => tool({ kind: "edit", locations: [{ path }] }, { status: "failed" }),
    plan: (steps) => [update("plan", { entries: steps.map(({ text, status }) => ({ content: text, status })) })],
    limit: (errorText) => [record("mux", "turn_result", { status: "failed", errorText, turnId, promptId: turnId })],
    injected: (text) => [
      chunk("agent_message_chunk", text, {}, ".replay"),
      chunk("agent_message_chunk", text, { _meta: { claudeCode: { parentToolUseId: "toolu_1" } } }),
    ],
  }
}

export const storeFormats = {
  "Claude Code": (chat) => claude(chat, false),
  "older Claude Code": (chat) => claude(chat, true),
  Codex: (chat) => codex(chat, "items"),
  "older Codex": (chat) => codex(chat, "events"),
  "first Codex": (chat) => codex(chat, "bare"),
}

export const formats = { ...storeFormats, acpmux }

export const jsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("")
