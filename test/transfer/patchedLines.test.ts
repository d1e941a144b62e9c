// A line whose folder alone changes is patched, not written anew. It must come out as if it had been.
import { Either } from "effect"
import * as fc from "effect/FastCheck"
import { expect, it } from "vitest"
import { travel } from "../../src/harness/claude/travel.ts"
import { storeFilter } from "../../src/harness/storeFilter.ts"
import { fuzzing } from "./support.ts"

const cwd = '/new "é" $&'
const filtered = (line) => {
  const filter = storeFilter(travel, { agentSessionId: "id", cwd, dropped: () => {} })
  return Buffer.concat(Either.getOrThrow(filter([Buffer.from(line)])).map((piece) => Buffer.from(piece))).toString()
}

it("keeps the other bytes of the line", () => {
  for (const text of ["plain", "語 é"]) {
    const line = (folder) => `{"type": "user", "n": 1.50, "text": "${text}","cwd":${JSON.stringify(folder)} }`
    expect(filtered(line("/old"))).toBe(`${line(cwd)}\n`)
  }
})

it("changes the record's own folder, and nothing that looks like it", () => {
  const member = fc.constantFrom(
    '"cwd":"/old"',
    '"cwd" : "/old"',
    '"cwd":"/old/x"',
    '"cwd":"/é"',
    String.raw`"cwd":"\/old"`,
    String.raw`"\u0063wd":"/old"`,
    String.raw`"a\"cwd":"/old"`,
    String.raw`"text":"\"cwd\":\"/old\""`,
    '"oldcwd":"/old"',
    '"input":{"cwd":"/old"}',
    '"list":["cwd","語"]',
  )
  const isRight = (members) => {
    const line = `{${['"type":"user"', ...members].join(",")}}`
    const record = JSON.parse(line)
    expect(JSON.parse(filtered(line))).toEqual("cwd" in record ? { ...record, cwd } : record)
  }
  fc.assert(fc.property(fc.array(member, { maxLength: 4 }), isRight), fuzzing(2000))
})
