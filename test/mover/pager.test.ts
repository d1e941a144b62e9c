import * as fc from "effect/FastCheck"
import { expect, test } from "vitest"
import { pageBytes } from "../../src/domain/move.ts"
import { makePager } from "../../src/layers/mover/pager.ts"

function pagesOf(files, msFor) {
  const pager = makePager(files)
  const pages = []
  for (let page = pager.next(); page !== undefined; page = pager.next()) {
    pager.note(page, msFor(page, pages.push(page)))
  }
  return pages
}

test("pages cover what is missing of each file, once and in order, however long they take", () => {
  const file = fc.tuple(fc.nat(30e6), fc.nat(30e6))
  const covers = (sizes, times) => {
    const files = sizes.map(([a, b], index) => ({ path: `${index}`, from: Math.min(a, b), size: Math.max(a, b) }))
    const ends = files.map(({ from }) => from)
    for (const { path, offset, length } of pagesOf(files, (_, count) => times[count % times.length])) {
      expect([offset, length >= 1, length <= pageBytes]).toEqual([ends[path], true, true])
      ends[path] += length
    }
    expect(ends).toEqual(files.map(({ size }) => size))
  }
  const times = fc.array(fc.nat(5000), { minLength: 1 })
  fc.assert(fc.property(fc.array(file, { maxLength: 3 }), times, covers), { seed: 6, numRuns: 100 })
})

test.each([
  [100e6, 4096],
  [1e6, 1024],
  [10e3, 256],
])("at %i bytes a second, pages settle at %i KiB", (rate, kibibytes) => {
  const pages = pagesOf([{ path: "log", from: 0, size: 100e6 }], ({ length }) => (1000 * length) / rate)
  expect(pages.at(-2).length).toBe(kibibytes * 1024)
})
