import { expect, test } from "vitest"
import { makeEffort } from "../../src/layers/ssh/effort.ts"

/** Milliseconds and bytes for a page of source code. */
const costs = { 0: [2.3, 260_000], 3: [7, 210_000], 5: [19, 172_000] }

/** The quality that is settled on after each link in turn, given in Mbit/s. */
function settled(links, slowness = 1) {
  const effort = makeEffort()
  let now = 0
  return links.map((megabits) => {
    for (let page = 0; page < 100; page++) {
      const [time, bytes] = costs[effort.quality()]
      effort.note(1 << 20, now, now + slowness * time)
      now += Math.max(slowness * time, bytes / (125 * megabits))
    }
    return effort.quality()
  })
}

test("compresses harder as the link gets slower, and eases off when it is fast again", () => {
  expect(settled([1000, 100, 20, 100, 1000])).toEqual([0, 3, 5, 3, 0])
})

test("does not take a slow processor for a slow link", () => {
  expect(settled([100], 10)).toEqual([0])
})
