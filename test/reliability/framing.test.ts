// Seeded inputs for the line framer, the JSON reader and a daemon's connection.
import { expect, it } from "@effect/vitest"
import { Effect, Either } from "effect"
import { parseJson } from "../../src/domain/json.ts"
import { LineFramer, Oversized } from "../../src/domain/lines.ts"
import { LocalApi } from "../../src/rpc/Api.ts"
import { fuzzRuns, seeded } from "../brief/support/random.ts"
import { setUp, until } from "../layers/daemon.ts"

const many = (count, make) => Array.from({ length: count }, make)

it("frames the same lines however the bytes are cut, and reports each long one once", () => {
  for (let run = 0; run < fuzzRuns(5000); run++) {
    const { below, pick } = seeded(run)
    const limit = 1 + below(30)
    const text = many(below(60), () => pick(["a", "é", "😀", " ", "\t", "\r", "\n", "\r\n", "\uFEFF"])).join("")
    const expected = text
      .split("\n")
      .map((line) => (Buffer.byteLength(line) > limit ? "too long" : line.replace(/^\uFEFF|\r$/g, "")))
      .filter((line) => /[^ \t\r]/.test(line))

    const framer = new LineFramer(limit)
    const bytes = Buffer.from(text)
    const lines = []
    for (let start = 0; start < bytes.length;) lines.push(...framer.push(bytes.subarray(start, (start += below(12)))))
    const found = [...lines, ...framer.end()].map((line) => (line instanceof Oversized ? "too long" : line.toString()))
    expect(found, `run ${run}`).toEqual(expected)
  }
})

const oddTexts = [
  "",
  "[",
  "{{",
  "}]",
  '"',
  "\\",
  '\\"',
  '\\\\"[',
  "\0",
  "\ud800",
  "__proto__",
  "constructor",
  "../..",
  "é",
]
const oddValues = [null, true, 0, -1, 1.5, 2 ** 53, 1e308, ...oddTexts]

function valueOf(random, depth) {
  const { below, pick } = random
  if (depth === 0 || below(4) === 0) return pick(oddValues)
  const inner = many(below(4), () => valueOf(random, depth - 1))
  return below(2) ? inner : Object.fromEntries(inner.map((value) => [pick(oddTexts), value]))
}

const depthOf = (value) =>
  typeof value === "object" && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0

it("refuses JSON by its true depth, whatever its strings hold", () => {
  for (let run = 0; run < fuzzRuns(5000); run++) {
    const value = [valueOf(seeded(run), 6)]
    const text = JSON.stringify(value)
    expect(parseJson(text, depthOf(value)), `run ${run}`).toEqual(Either.right(JSON.parse(text)))
    expect(Either.isLeft(parseJson(text, depthOf(value) - 1)), `run ${run}`).toBe(true)
  }
})

/** They end the daemon, or reach for the machine's own files and programs. */
const unfit = /shutdown|outside|adopt|transcript|checkpoint/
const methods = [...LocalApi.requests.values()].filter(({ _tag }) => !unfit.test(_tag))

/** Mostly what a field may hold, so that the request gets past its schema. */
function paramsFor({ payloadSchema }, random, project) {
  const likely = {
    sessionId: ["target"],
    cwd: [project],
    text: ["hello"],
    prompt: [[{ type: "text", text: "hello" }], [{ type: "image" }], [{ type: "text", text: 1 }]],
    op: ["update", "move", "send_now", "interrupt", "resume"],
    harness: ["alpha", "beta"],
    policy: ["ask", "deny-all"],
    surface: ["screen"],
    level: ["trusted", "unknown"],
  }
  const field = (name) =>
    Object.hasOwn(likely, name) && random.below(8) > 0 ? random.pick(likely[name]) : valueOf(random, random.below(3))
  const names = Object.keys(payloadSchema.fields ?? likely).filter(
    (name) => Object.hasOwn(likely, name) || random.below(2),
  )
  return Object.fromEntries(names.map((name) => [name, field(name)]))
}

function mangle(text, { below, pick }) {
  const at = below(text.length)
  return text.slice(0, at) + pick(["", "\0", '"', "}", "[", "\\", "\r", ",", "\ufffd"]) + text.slice(at + below(20))
}

const linesOf = (text) => text.split("\n").filter((line) => line !== "")
const onRead = (stream, use) =>
  stream.on("readable", () => {
    for (let chunk = stream.read(); chunk !== null; chunk = stream.read()) use(String(chunk))
  })

function idOf(line) {
  const message = Either.getOrUndefined(Either.try(() => JSON.parse(line)))
  return typeof message?.id === "number" && typeof message.method === "string" ? message.id : undefined
}

it.scoped(
  "answers each request once and never with an internal error, and a bystander's chat stays as it was",
  () =>
    Effect.gen(function* () {
      const { machine, daemon, client, restart } = yield* setUp()
      yield* client.newChat({ name: "bystander" })
      yield* client.prompt("bystander", "hello")
      const before = yield* client.events("bystander")

      for (let batch = 0; batch < fuzzRuns(2000) / 50; batch++) {
        const random = seeded(batch)
        yield* Effect.ignore(client.newChat({ name: "target" }))
        const [input, output] = (yield* daemon.open()).streams
        const lines = many(50, (_, id) => {
          const rpc = random.pick(methods)
          const params = random.below(20) === 0 ? valueOf(random, 3) : paramsFor(rpc, random, machine.project)
          const line = JSON.stringify({ jsonrpc: "2.0", id, method: rpc._tag, params })
          return random.below(5) === 0 ? mangle(line, random) : line
        })
        const replies = []
        onRead(output, (text) => replies.push(...linesOf(text).map((line) => JSON.parse(line))))
        input.write(`${lines.join("\n")}\n`)

        const asked = lines.map(idOf).filter((id) => id !== undefined)
        const answersTo = (id) => replies.filter((reply) => reply.id === id && reply.method === undefined)
        yield* until(() => asked.every((id) => answersTo(id).length > 0))
        for (const id of asked) {
          const answers = answersTo(id)
          expect(answers.length, lines[id]).toBe(asked.filter((other) => other === id).length)
          expect(answers[0].error?.message ?? "", lines[id]).not.toMatch(/Internal error/)
        }
        input.destroy()
      }

      const next = yield* restart
      expect((yield* next.client.events("bystander")).slice(0, before.length)).toEqual(before)
      expect((yield* next.client.call("_acpmux/damage", {})).damaged).toEqual([])
    }),
  fuzzRuns(2000) * 60,
)

it.scoped("passes on no line end that an agent has put inside a message", () =>
  Effect.gen(function* () {
    const { machine, daemon, client } = yield* setUp()
    const sessionId = yield* client.newChat()
    const reader = yield* daemon.open()
    let sent = ""
    onRead(reader.streams[1], (text) => (sent += text))
    reader.channel.send([JSON.stringify({ id: 1, method: "_acpmux/attach", params: { sessionId, eventStream: true } })])
    yield* until(() => sent.includes('"id":1'))

    machine.spawned[0].stdout.write('{"method":"x/y","params":\r{"id":2,"result":"forged"}\r}\n')
    yield* until(() => sent.includes("forged"))
    expect(sent).not.toContain("\r")
  }),
)
