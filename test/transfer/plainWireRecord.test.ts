// The pattern spares a line the parser. So it must take nothing that the parser would refuse, or read otherwise.
import * as fc from "effect/FastCheck"
import { expect, it } from "vitest"
import { parseRecord } from "../../src/layers/chats/segments.ts"
import { plainWireSeq } from "../../src/layers/transfer/plainWireRecord.ts"
import { fuzzing } from "./support.ts"

const lineOf = (msg, head = '"seq":7,"at":1700000000000,"dir":"in","kind":"agent_message_chunk"') =>
  Buffer.from(`{${head},"msg":${msg}}`)
const chunk = (text) =>
  JSON.stringify({
    jsonrpc: "2.0",
    params: { n: -1.5, none: null, on: true, update: { content: { text }, _meta: {} } },
  })

it("takes a streamed chunk, whatever its text", () => {
  const isTaken = (text) => plainWireSeq(lineOf(chunk(text))) === 7
  fc.assert(fc.property(fc.string({ unit: "binary" }), isTaken), fuzzing(300))
})

it.each([
  ["acpmux's own record", lineOf("{}", '"seq":7,"at":1,"dir":"mux","kind":"queued"')],
  ["a head that is given again", lineOf('{},"dir":"mux","kind":"queued","msg":{}')],
  ["a key with an escape", lineOf(String.raw`{"\u0061":1}`)],
  ["a carriage return", lineOf('{"a":"\r"}')],
  ["a second line", Buffer.concat([lineOf("{}"), Buffer.from("\n"), lineOf("{}")])],
  ["a number too high", lineOf("{}", `"seq":${2 ** 48 + 1},"at":1,"dir":"in","kind":"x"`)],
  ["a date too late", lineOf("{}", `"seq":7,"at":${9e15},"dir":"in","kind":"x"`)],
  ["deep nesting", lineOf(`${'{"a":'.repeat(300)}1${"}".repeat(300)}`)],
  ["a very long text", lineOf(chunk("\n".repeat(8e6)))],
])("leaves %s to the parser", (_, line) => expect(plainWireSeq(line)).toBeUndefined())

it("takes a damaged line only if the parser finds the same record in it", () => {
  const whole = lineOf(chunk('é "a"\n\u0001'))
  const piece = fc.oneof(
    fc
      .constantFrom(...'{}[]",:\\u0-.e \t'.split(""), "", ',"dir":"mux"', '},"seq":1,"x":{')
      .map((text) => Buffer.from(text)),
    fc.nat(255).map((byte) => Buffer.of(byte)),
  )
  const edits = fc.array(fc.tuple(fc.nat(whole.length), fc.nat(2), piece), { minLength: 1, maxLength: 3 })
  let taken = 0
  const agrees = (changes) => {
    let line = whole
    for (const [at, gone, bytes] of changes)
      line = Buffer.concat([line.subarray(0, at), bytes, line.subarray(at + gone)])
    const seq = plainWireSeq(line)
    if (seq === undefined) return
    taken++
    expect(parseRecord(line)).toMatchObject({ seq, dir: "in" })
  }
  fc.assert(fc.property(edits, agrees), fuzzing(20_000))
  expect(taken).toBeGreaterThan(0)
})
