// `acpmux acp` as a real process.
import { once } from "node:events"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { expect, onTestFinished, test } from "vitest"
import { eventually, scratchUser, scripted } from "../support/scratch.ts"

function setUp(...args) {
  const harnesses = { alpha: scripted("alpha"), beta: scripted("beta"), out: scripted("out", "--logged-out") }
  const user = scratchUser({ config: { harnesses } })
  const child = user.spawn(["acp", ...args])
  onTestFinished(() => void child.kill("SIGKILL"))
  onTestFinished(() => user.dispose())
  const frames = []
  createInterface({ input: child.stdout }).on("line", (line) => frames.push(JSON.parse(line)))
  let requests = 0
  function call(method, params) {
    const id = ++requests
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\r\n`)
    return eventually(() => frames.find((frame) => frame.id === id && frame.method === undefined))
  }
  const newChat = (params) => call("session/new", { cwd: user.project, mcpServers: [], ...params })
  return { user, child, frames, call, newChat }
}

test("its options are the defaults of new chats, and only a client that uses the extensions gets theirs", async () => {
  const { frames, call, newChat } = setUp("-a", "beta", "--policy", "deny-all")
  const { sessionId, _meta } = (await newChat()).result
  expect(_meta.acpmux).toMatchObject({ harness: "beta", policy: "deny-all" })
  const prompt = () =>
    call("session/prompt", { sessionId, prompt: [{ type: "text", text: 'What is "_acpmux/info"?' }] })
  const extensions = () => frames.filter(({ method }) => method?.startsWith("_"))
  await prompt()
  expect(extensions()).toEqual([])
  await call("_acpmux/info", { sessionId })
  await prompt()
  expect(extensions()).not.toEqual([])
})

test("only a missing login gets the code that means one", async () => {
  const { user, newChat } = setUp()
  expect((await newChat({ harness: "out" })).error).toMatchObject({
    code: -32000,
    data: { reason: "agent.auth_required" },
  })
  user.configure({ misspelt: true })
  expect((await newChat()).error).toMatchObject({ code: -32603, data: { reason: "config.invalid" } })
})

test("it ends with an error that names the daemon when that stops", async () => {
  const { user, child, newChat } = setUp()
  await newChat()
  const ending = Promise.all([once(child, "exit"), text(child.stderr)])
  await user.ok(["daemon", "stop"])
  const [[code], stderr] = await ending
  expect([code, stderr]).toEqual([1, expect.stringContaining("daemon")])
})
