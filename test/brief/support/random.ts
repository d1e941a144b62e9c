/** Seeded, so that a failure can be repeated. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  const next = () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state)
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
  const below = (limit) => Math.floor(next() * limit)
  const pick = (items) => items[below(items.length)]
  const chars = (alphabet, length) => Array.from({ length }, () => pick(alphabet)).join("")
  const hex = (length) => chars("0123456789abcdef", length)
  const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
  /** Starts with a letter and holds a digit, as nearly all real tokens do. */
  const token = (length) => `${pick(letters)}${below(10)}${chars(`${letters}0123456789`, length - 2)}`
  const uuid = () => `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(12)}`
  return { next, below, pick, chars, hex, token, uuid }
}

export const fuzzRuns = (quick) => Number(process.env.ACPMUX_FUZZ_RUNS ?? quick)
