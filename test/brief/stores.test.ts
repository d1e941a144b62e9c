// What each agent's store says, beyond the facts that every format shares.
import { assert, describe, it } from "@effect/vitest"
import { jsonLines } from "./support/formats.ts"
import { sectionOf } from "./support/planted.ts"
import { capsuleIn, capsuleOf, makeWorld, turn } from "./support/world.ts"

describe.each(["Claude Code", "older Claude Code"])("%s", (format) => {
  const textOf = async (records) => (await capsuleOf(format, records)).text

  it("takes a slash command's arguments for the user's words, and not its wrapper", async () => {
    const text = await textOf((write) => [
      ...write.prompt("<command-name>/model</command-name>\n<command-args>opus</command-args>"),
      ...turn(
        write,
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>the login</command-args>",
      ),
      ...write.prompt("<command-name>/clear</command-name>\n<command-args></command-args>"),
    ])
    assert.strictEqual(sectionOf(text, "current-task"), "/fix the login")
    assert.notInclude(text, "<command-")
    assert.isUndefined(sectionOf(text, "original-request"))
  })

  it("keeps the words beside a reminder, and a tag that the user only mentions", async () => {
    const words = "Why does <system-reminder> show up in the log?"
    const text = await textOf((write) =>
      turn(write, `<ide_opened_file>a.ts</ide_opened_file>\n${words}\n<system-reminder>\nInjected\n</system-reminder>`),
    )
    assert.strictEqual(sectionOf(text, "current-task"), words)
  })

  it("keeps what the user said during a turn, in answer to a question, and on refusing a tool", async () => {
    const refusal =
      "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nUse pnpm here"
    const text = await textOf((write) => [
      ...write.prompt("Set up the build"),
      write.attachment({ type: "queued_command", prompt: "Target Node 20", commandMode: "prompt" }),
      write.attachment({ type: "queued_command", prompt: "A task ended", commandMode: "task-notification" }),
      ...write.tool("AskUserQuestion", {}, "Answered", { answers: { "Which bundler?": "esbuild" } }),
      ...write.tool("Bash", { command: "npm install" }, refusal, "Rejected", true),
      ...write.tool("ExitPlanMode", { plan: "First the config, then CI." }, "Approved", {}),
      ...turn(write, "Now add the watcher"),
    ])
    assert.strictEqual(
      sectionOf(text, "later-instructions"),
      "<said>Target Node 20</said>\n<asked>Which bundler?</asked><said>esbuild</said>\n<said>Use pnpm here</said>",
    )
    assert.strictEqual(sectionOf(text, "written-plan"), "First the config, then CI.")
    assert.strictEqual(sectionOf(text, "last-commands"), "$ npm install  # no result")
  })

  it("forgets a rewound branch, with the plan and the rewind inside it", async () => {
    const text = await textOf((write) => [
      ...write.prompt("Build the importer"),
      ...write.tool("TodoWrite", { todos: [{ content: "Parse CSV", status: "pending" }] }, "Ok", {}),
      ...write.reply("Planned."),
      ...write.rewound(() => [
        ...write.rewound(() => turn(write, "Wrong: use XML")),
        ...write.prompt("Wrong: use YAML"),
        ...write.tool("TodoWrite", { todos: [{ content: "Wrong step", status: "pending" }] }, "Ok", {}),
        ...write.reply("Wrong reply"),
      ]),
      write.attachment({ type: "date" }),
      ...turn(write, "Stream the rows"),
    ])
    assert.notInclude(text, "Wrong")
    assert.strictEqual(sectionOf(text, "plan-steps"), "- [pending] Parse CSV")
    assert.strictEqual(sectionOf(text, "original-request"), "Build the importer")
  })

  it("forgets a first prompt that was edited", async () => {
    const text = await textOf((write) => [
      ...write.rewound(() => turn(write, "Wrong start")),
      ...turn(write, "Build the importer"),
    ])
    assert.notInclude(text, "Wrong")
  })

  it("loses nothing to a link that leads nowhere", async () => {
    const text = await textOf((write) =>
      Array.from({ length: 40 }, (_, n) => turn(write, `Request ${n}`))
        .flat()
        .map((row, at) => (row.type === "user" && at > 0 ? { ...row, parentUuid: `missing-${at}` } : row)),
    )
    assert.lengthOf(sectionOf(text, "transcript").match(/^User: /gm), 40)
  })

  it("pairs parallel calls with their results", async () => {
    const text = await textOf((write) => {
      const prompt = write.prompt("Check both")
      const [[lint, linted], [test, tested]] = [
        write.run("make lint", 0, "fine"),
        write.run("make test", 2, "2 failed"),
      ]
      return [...prompt, lint, test, linted, tested]
    })
    assert.strictEqual(sectionOf(text, "last-commands"), "$ make lint  # ok\n$ make test  # exit 2")
    assert.include(text, "stopped in the middle of a turn")
  })
})

describe("Codex", () => {
  it("reads a plan from a script in any style, without running it", async () => {
    const script = `const plan = [{"status": "completed", "step": 'Say \\'status: "x"\\''}, {step: \`Ship it\`, status: "pending"}]
      await tools.update_plan({ explanation: "step: 'none'", plan })`
    const { text } = await capsuleOf("Codex", (write) => [...write.prompt("Plan it"), ...write.script(script, "{}")])
    assert.strictEqual(sectionOf(text, "plan-steps"), `- [completed] Say 'status: "x"'\n- [pending] Ship it`)
  })

  it("follows a command that was polled to its end", async () => {
    const { text } = await capsuleOf("older Codex", (write) => [
      ...write.prompt("Run the tests"),
      ...write.tool("exec_command", { cmd: "cargo test" }, "Process running with session ID 7\nOutput:\nCompiling"),
      ...write.tool("write_stdin", { session_id: 7 }, "Process exited with code 101\nOutput:\n1 failed"),
    ])
    assert.strictEqual(sectionOf(text, "still-failing"), "$ cargo test  # exit 101\n1 failed")
  })

  it("takes the request out of an editor's context", async () => {
    const prompt =
      "# Context from my IDE setup:\n\n## Open tabs:\n- a.ts\n\n## My request for Codex:\nRename the helper\n"
    const { text } = await capsuleOf("older Codex", (write) => turn(write, prompt))
    assert.strictEqual(sectionOf(text, "transcript"), "User: Rename the helper\n\nAssistant: Done.")
  })

  it("reads a fork's earlier part from its parent, up to the fork", async () => {
    const world = makeWorld()
    const [parent, fork] = [world.chat("Codex"), world.chat("Codex")]
    const shared = jsonLines([...parent.write.open(), ...turn(parent.write, "Build the importer")])
    parent.save(shared + jsonLines(turn(parent.write, "Only in the parent")))
    const history_base = { thread_id: parent.id, end_byte_offset: Buffer.byteLength(shared) }
    fork.save(jsonLines([...fork.write.open({ history_base }), ...turn(fork.write, "Try it with streams")]))
    const { text } = await capsuleIn(world, fork.id)
    assert.strictEqual(sectionOf(text, "original-request"), "Build the importer")
    assert.notInclude(text, "Only in the parent")
  })
})
