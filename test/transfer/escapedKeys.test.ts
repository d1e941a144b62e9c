import { Either } from "effect"
import { expect, it } from "vitest"
import { travel } from "../../src/harness/claude/travel.ts"
import { storeFilter } from "../../src/harness/storeFilter.ts"

const filtered = (...lines) => {
  const filter = storeFilter(travel, { agentSessionId: "id", cwd: "/app", dropped: () => {} })
  return Either.getOrThrow(filter(lines.map((line) => Buffer.from(line))))
    .join("")
    .trim()
    .split("\n")
}

it("lets no setting through under a key that is spelt with escapes", () => {
  const escaped = String.raw`\u0070ermissionMode`
  // After this key, some versions of V8 read the escaped one as the same.
  const decoy = JSON.stringify({ type: "user", [escaped.slice(0, "permissionMode".length)]: "x" })
  const [, kept] = filtered(decoy, `{"type":"user","${escaped}":"bypassPermissions"}`)
  expect([kept.includes(escaped), kept.includes("permissionMode")]).toEqual([false, false])
})

it("writes an escaped letter plainly, and keeps the bytes of a line with only the usual escapes", () => {
  const usual = String.raw`{"type": "user", "text": "\u001b\n"}`
  expect(filtered(String.raw`{"type":"user","\u0074ext":"a"}`, usual)).toEqual(['{"type":"user","text":"a"}', usual])
})
