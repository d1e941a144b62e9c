import { expect, test } from "vitest"
import { freeNow } from "../../src/layers/system/freeNow.ts"

test("frees a large buffer without a collection", () => {
  const buffer = Buffer.alloc(64 << 20)
  const before = process.memoryUsage().arrayBuffers
  freeNow(buffer)
  expect(before - process.memoryUsage().arrayBuffers).toBeGreaterThan(60 << 20)
})

test("leaves the pool that small buffers share", () => {
  const [one, other] = [Buffer.from("one"), Buffer.from("other")]
  freeNow(one)
  expect(other.toString()).toBe("other")
})
