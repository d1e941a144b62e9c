// Cuts files into pages. Large ones cost the least, and on a slow link small ones show progress and lose little to a cut.
import { type PageRef, pageBytes } from "../../domain/move.ts"

const smallestPage = pageBytes / 16
const firstPage = pageBytes / 4
const aimedMs = 1000

export interface Remainder {
  readonly path: string
  readonly size: number
  readonly from: number
}

interface Pager {
  readonly next: () => PageRef | undefined
  /** Notes how long a page took, from its reading to its answer. */
  readonly note: (page: PageRef, ms: number) => void
}

export function makePager(files: ReadonlyArray<Remainder>): Pager {
  let longest = firstPage
  const pages = (function* (): Generator<PageRef, undefined> {
    for (const { path, size, from } of files) {
      for (let offset = from, length; offset < size; offset += length) {
        length = Math.min(longest, size - offset)
        yield { path, offset, length }
      }
    }
  })()
  return {
    next: () => pages.next().value,
    note({ length }, ms) {
      if (ms > 2 * aimedMs) longest = Math.max(longest / 2, smallestPage)
      else if (ms < aimedMs / 2 && length === longest) longest = Math.min(longest * 2, pageBytes)
    },
  }
}
