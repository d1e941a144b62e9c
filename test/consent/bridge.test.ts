// The bridge between an MCP client and a helper that the test plays.
import { expect, it } from "@effect/vitest"
import {
  CallToolResultSchema,
  InitializeResultSchema,
  JSONRPCMessageSchema,
  ListToolsResultSchema,
} from "@modelcontextprotocol/sdk/types.js"
import { Effect, FastCheck, Fiber, Logger, Option, Queue, TestClock } from "effect"
import { maxOpenRequests } from "../../src/domain/helperProtocol.ts"
import { limits } from "../../src/domain/limits.ts"
import { runBridge } from "../../src/layers/consent/bridge/bridge.ts"
import { HelperUnavailable } from "../../src/layers/consent/bridge/helperLink.ts"
import { both, fuzzRuns, inventory, nothing, screenOnly, wire } from "./support/wire.ts"

const bridgeRig = Effect.gen(function* () {
  const dialled = yield* Queue.unbounded()
  const desktop = { isRunning: true }
  const dial = Effect.suspend(() => {
    if (!desktop.isRunning) return new HelperUnavailable({ message: "not running" })
    const { channel, end } = wire()
    return Effect.as(dialled.offer(end), { channel, secret: "s3cret" })
  })
  const accept = Effect.fnUntraced(function* (capabilities = ["machine-consent-gate-v1"]) {
    const end = yield* dialled.take
    expect(yield* end.next).toStrictEqual({ secret: "s3cret" })
    end.send({ ok: true, protocol: 1, capabilities })
    /** Expects `method` next, and answers it. */
    const serve = (method, reply) =>
      Effect.tap(end.next, (request) => {
        expect(request.method).toBe(method)
        end.send({ id: request.id, ...reply })
      })
    return { ...end, serve, answer: (method, result) => serve(method, { ok: true, result }) }
  })
  const { channel, end } = wire()
  const quiet = Logger.remove(Logger.defaultLogger)
  const served = yield* Effect.forkScoped(Effect.provide(runBridge(channel, dial, "fix"), quiet))
  let lastId = 0
  const request = (method, params) => end.send({ jsonrpc: "2.0", id: ++lastId, method, params })
  // Whatever the bridge says must be MCP, by the SDK's own schema.
  const next = Effect.tap(end.next, (message) => void JSONRPCMessageSchema.parse(message))
  const agent = {
    ...end,
    next,
    request,
    call: (name, args) => request("tools/call", { name, arguments: args }),
    result: Effect.map(next, ({ result }) => CallToolResultSchema.parse(result)),
  }
  return { agent, accept, desktop, served }
})

const failure = (text) => ({ content: [{ type: "text", text }], isError: true })
const refused = failure("consent_required")
const done = { content: [{ type: "text", text: "done" }] }

it.scoped("is the MCP server cmux-cua, with no helper needed to start", () =>
  Effect.gen(function* () {
    const { agent } = yield* bridgeRig
    agent.request("initialize", {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "a", version: "1" },
    })
    expect(InitializeResultSchema.parse((yield* agent.next).result)).toMatchObject({
      protocolVersion: "2025-06-18",
      serverInfo: { name: "cmux-cua" },
      capabilities: { tools: {} },
    })
    agent.request("ping")
    expect((yield* agent.next).result).toStrictEqual({})
    agent.request("resources/list")
    expect((yield* agent.next).error.code).toBe(-32601)
    agent.request("tools/call", { arguments: {} })
    expect((yield* agent.next).error.code).toBe(-32602)
    agent.write("{oops\n")
    expect((yield* agent.next).error.code).toBe(-32700)
    agent.send({ id: 8, method: "ping" })
    expect(yield* agent.next).toMatchObject({ id: 8, error: { code: -32600 } })
  }),
)

it.scoped("asks before each call, forwards only what is allowed, and reports what it turns down", () =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    agent.call("screenshot")
    const helper = yield* accept()
    yield* helper.answer("machine/consent", nothing)
    expect(yield* agent.result).toStrictEqual(refused)
    expect(yield* helper.next).toStrictEqual({
      method: "machine/refused",
      name: "screenshot",
      surface: "screen",
      caller: "fix",
    })

    agent.call("click")
    yield* helper.answer("machine/consent", screenOnly)
    yield* helper.answer("tools/list", inventory)
    expect(yield* agent.result).toStrictEqual(refused)
    expect(yield* helper.next).toMatchObject({ method: "machine/refused", surface: "control" })

    agent.call("screenshot")
    yield* helper.answer("machine/consent", screenOnly)
    yield* helper.answer("tools/call", done)
    expect(yield* agent.result).toStrictEqual(done)

    agent.call("click", { x: 1 })
    yield* helper.answer("machine/consent", both)
    expect(yield* helper.answer("tools/call", done)).toMatchObject({ name: "click", arguments: { x: 1 } })
    expect(yield* agent.result).toStrictEqual(done)
  }),
)

it.scoped("gives up on the preflight after 2 s, and never takes the late answer for the next", () =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    agent.call("click")
    const helper = yield* accept()
    const late = yield* helper.next
    const result = yield* Effect.fork(agent.result)
    yield* TestClock.adjust(1999)
    expect(Option.isNone(yield* Fiber.poll(result))).toBe(true)
    yield* TestClock.adjust(1)
    expect(yield* Fiber.join(result)).toStrictEqual(refused)

    agent.call("click")
    const { id } = yield* helper.find(({ method }) => method === "machine/consent")
    helper.send({ id: late.id, ok: true, result: both }, { id, ok: true, result: nothing })
    expect(yield* agent.result).toStrictEqual(refused)
    expect((yield* helper.next).method).toBe("machine/refused")
  }),
)

it.scoped.each([{ ok: false, result: both }, { ok: true }, { ok: true, result: { consentRequired: false } }])(
  "refuses when the preflight answers %j",
  (reply) =>
    Effect.gen(function* () {
      const { agent, accept } = yield* bridgeRig
      agent.call("click")
      yield* (yield* accept()).serve("machine/consent", reply)
      expect(yield* agent.result).toStrictEqual(refused)
    }),
)

it.scoped("sends nothing to a helper that lacks the gate", () =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    agent.call("click")
    yield* accept([])
    expect(yield* agent.result).toStrictEqual(refused)
  }),
)

it.scoped("never resends a call whose connection dropped", () =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    agent.call("click")
    const first = yield* accept()
    yield* first.answer("machine/consent", both)
    expect((yield* first.next).name).toBe("click")
    first.hangUp()
    expect(yield* agent.result).toStrictEqual(failure(expect.stringContaining("not repeated")))

    agent.call("screenshot")
    const second = yield* accept()
    yield* second.answer("machine/consent", both)
    expect((yield* second.answer("tools/call", done)).name).toBe("screenshot")
  }),
)

it.scoped.each([
  [
    { ok: false, error: "consent_required: control is not allowed here" },
    failure("consent_required: control is not allowed here"),
  ],
  [
    { ok: true, result: { width: 3 } },
    { content: [{ type: "text", text: '{"width":3}' }], structuredContent: { width: 3 } },
  ],
  [
    { ok: true, result: [1] },
    { content: [{ type: "text", text: "[1]" }], structuredContent: { result: [1] } },
  ],
  [{ ok: true, result: { content: [] } }, { content: [] }],
])("turns the helper's %j into an MCP result", ([reply, expected]) =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    agent.call("click")
    const helper = yield* accept()
    yield* helper.answer("machine/consent", both)
    yield* helper.serve("tools/call", reply)
    expect(yield* agent.result).toStrictEqual(expected)
  }),
)

it.scoped("passes a cancellation on", () =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    agent.call("click")
    const helper = yield* accept()
    yield* helper.answer("machine/consent", both)
    const { id } = yield* helper.next
    agent.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } })
    expect(yield* helper.next).toStrictEqual({ method: "cancel", target: id })
  }),
)

it.scoped("lists nothing while the desktop is away, and announces the tools when it comes", () =>
  Effect.gen(function* () {
    const { agent, accept, desktop } = yield* bridgeRig
    desktop.isRunning = false
    agent.request("tools/list")
    expect((yield* agent.next).result).toStrictEqual({ tools: [] })
    desktop.isRunning = true
    yield* TestClock.adjust("2 seconds")
    const helper = yield* accept()
    yield* helper.answer("tools/list", inventory.tools)
    expect((yield* agent.next).method).toBe("notifications/tools/list_changed")
    agent.request("tools/list")
    yield* helper.answer("tools/list", inventory.tools)
    expect(ListToolsResultSchema.parse((yield* agent.next).result)).toStrictEqual(inventory)
  }),
)

it.scoped("answers what it was asked before its input ended, and then ends", () =>
  Effect.gen(function* () {
    const { agent, accept, served } = yield* bridgeRig
    agent.request("tools/list")
    agent.finish()
    yield* (yield* accept()).answer("tools/list", inventory)
    expect((yield* agent.next).result).toStrictEqual(inventory)
    yield* Fiber.join(served)
  }),
)

it.scoped("names the limit on open calls, and not a lack of consent", () =>
  Effect.gen(function* () {
    const { agent } = yield* bridgeRig
    for (let count = 0; count <= maxOpenRequests; count++) agent.call("click")
    expect(yield* agent.result).toStrictEqual(failure("at most 64 requests may be open at once"))
  }),
)

it.scoped("answers a call that fits its own limit but not the helper's, and goes on", () =>
  Effect.gen(function* () {
    const { agent, accept } = yield* bridgeRig
    // Written out again, each of these numbers is five times as long.
    const numbers = "1e20,".repeat(limits.messageBytes / 20)
    agent.write(
      `{"jsonrpc":"2.0","id":"big","method":"tools/call","params":{"name":"a","arguments":{"n":[${numbers}0]}}}\n`,
    )
    const helper = yield* accept()
    yield* helper.answer("machine/consent", both)
    expect((yield* agent.result).content[0].text).toContain("15 MiB")
    agent.call("click")
    yield* helper.answer("machine/consent", both)
    yield* helper.answer("tools/call", done)
    expect(yield* agent.result).toStrictEqual(done)
  }),
)

it.scoped("no line from an agent gets a call to the helper without consent, or an answer that is no MCP", () =>
  Effect.gen(function* () {
    const { constantFrom, jsonValue, oneof, record, string } = FastCheck
    const field = (...likely) => oneof({ weight: 4, arbitrary: constantFrom(...likely) }, jsonValue({ maxDepth: 2 }))
    const params = record(
      {
        name: field("click", ""),
        arguments: field({}),
        _meta: field({}),
        task: field({}),
        cursor: field("a"),
        requestId: field(1),
      },
      { requiredKeys: [] },
    )
    const method = field(
      "tools/call",
      "tools/call",
      "tools/list",
      "initialize",
      "notifications/cancelled",
      "constructor",
    )
    const message = record({
      jsonrpc: field("2.0"),
      id: field(1, "a", undefined),
      method,
      params: oneof({ weight: 4, arbitrary: params }, jsonValue()),
    })
    const line = oneof({ weight: 8, arbitrary: message.map((value) => JSON.stringify(value)) }, string())

    const { agent, accept } = yield* bridgeRig
    agent.call("click")
    const helper = yield* accept()
    const heard = new Set()
    const serveOne = Effect.map(helper.next, ({ id, method: asked }) => {
      heard.add(asked)
      if (id !== undefined) helper.send({ id, ok: true, result: asked === "tools/list" ? inventory : nothing })
    })
    yield* Effect.forkScoped(Effect.forever(serveOne))
    for (const [index, text] of FastCheck.sample(line, { seed: 4, numRuns: 3 * fuzzRuns }).entries()) {
      agent.write(`${text}\n`)
      agent.send({ jsonrpc: "2.0", id: `probe ${index}`, method: "ping" })
      yield* Effect.repeat(agent.next, { until: ({ id }) => id === `probe ${index}` })
    }
    expect([heard.has("machine/refused"), heard.has("tools/call")]).toEqual([true, false])
  }),
)
