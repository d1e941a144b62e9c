import { expect, test } from "vitest"
import { makeEffort } from "../../src/layers/ssh/effort.ts"

/** Milliseconds and bytes for a mebibyte of source code. */
const costs = { 1: [2.6, 212_000], 3: [3.9, 196_000], 7: [13.4, 173_000] }

/** The level that is settled on after each link in turn, given in Mbit/s. */
function settled(links, slowness = 1) {
  const effort = makeEffort()
  let now = 0
  return links.map((megabits) => {
    for (let page = 0; page < 100; page++) {
      const [time, bytes] = costs[effort.level()]
      effort.note(1 << 20, now, now + slowness * time)
      now += Math.max(slowness * time, bytes / (125 * megabits))
    }
    return effort.level()
  })
}

test("compresses harder as the link gets slower, and eases off when it is fast again", () => {
  expect(settled([1000, 100, 20, 200, 1000])).toEqual([1, 3, 7, 3, 1])
})

test("does not take a slow processor for a slow link", () => {
  expect(settled([100], 10)).toEqual([1])
})
