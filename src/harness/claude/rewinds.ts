// A rewound branch stays in the file: the next prompt just names an earlier row as its parent.
// Rows are forgotten only once that parent is found, so a broken link never costs the history before it.
import type { Digester } from "../../domain/brief/Digester.ts"

/** The parent of a chat's first row. */
export const root = ""
const mostOpen = 16

export class Rewinds {
  private readonly digester: Digester
  /** The row that should come next. */
  private expected: string | undefined
  /** Parents that did not come next, oldest search first. */
  private readonly sought = new Map<string, { readonly prompts: number; readonly forget: () => void }>()

  constructor(digester: Digester) {
    this.digester = digester
  }

  get needsIds(): boolean {
    return this.expected !== undefined || this.sought.size > 0
  }

  isSought(id: string | undefined): boolean {
    return id !== undefined && this.sought.has(id)
  }

  /** After a prompt was told. */
  expect(parent: string | undefined): void {
    this.expected = parent
  }

  /** Before a row is told. `parent` is given for a row that may stand between a prompt and the reply before it. */
  reach(id: string | undefined, parent?: string): void {
    if (id === undefined) return
    const { digester, expected, sought } = this
    const search = sought.get(id)
    this.expected = id === expected || search !== undefined ? parent : undefined
    // Parallel tool calls branch too. A rewind always takes back a prompt.
    if (search !== undefined && digester.prompts > search.prompts) {
      search.forget()
      const ids = [...sought.keys()]
      for (const later of ids.slice(ids.indexOf(id))) sought.delete(later)
      return
    }
    sought.delete(id)
    if (expected === undefined || id === expected || id === root || sought.has(expected)) return
    if (sought.size === mostOpen) sought.delete(sought.keys().next().value ?? root)
    sought.set(expected, { prompts: digester.prompts, forget: digester.bookmark() })
  }
}
