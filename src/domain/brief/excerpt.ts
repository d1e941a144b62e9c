// Shortening text. Whoever cuts here masks first, so that no half of a secret is left.
import { mask } from "./secrets.ts"

const gap = " […] "
const inWord = /[\w.:/+=[\]\udc00-\udfff-]/

const longestWord = 2000

/** The nearest place in a direction that splits no word, so that a later pass still sees each token whole. */
function boundary(text: string, index: number, step: 1 | -1): number {
  for (let at = index; Math.abs(at - index) < longestWord; at += step) {
    if (at <= 0 || !inWord.test(text.charAt(at))) return at
  }
  return /[\udc00-\udfff]/.test(text.charAt(index)) ? index + step : index
}

const head = (text: string, length: number): string => text.slice(0, boundary(text, Math.max(0, length), -1))
const tail = (text: string, length: number): string => text.slice(boundary(text, text.length - Math.max(0, length), 1))

export const beginning = (text: string, length: number): string =>
  text.length <= length ? text : head(text, length - gap.length) + gap.trimEnd()

export const ending = (text: string, length: number): string =>
  text.length <= length ? text : gap.trimStart() + tail(text, length - gap.length)

/** Longer than any secret, so that one which reaches into the kept part is seen whole. */
export const secretReach = 20_000

export const maskedBeginning = (text: string, length: number): string =>
  beginning(mask(text.slice(0, length + secretReach)), length)

export function maskedEnding(text: string, length: number): string {
  const window = text.slice(-length - secretReach)
  const masked = mask(window)
  // Masking can shrink the window so much that its ragged start would show.
  return ending(masked, window.length < text.length ? Math.min(length, masked.length - 512) : length)
}

/** Words with which people lay down a rule or record a decision. */
export const ruleWords =
  /\b(?:never|always|must|mustn['’]t|don['’]?t|do not|should not|shouldn['’]t|avoid|forbidden|not allowed|off.limits|under no|from now on|going forward|no longer|instead|rather than|decided?|decision|go(?:ing)? with|stick (?:with|to)|constraint|requirement|rule|remember|important|make sure|has to|only use|use only|nunca|siempre|jamais|toujours|niemals|immer)\b|不要|必须|禁止|必ず|никогда|всегда/gi

/** The sentences between two places that state a rule, one of each wording, up to a total length. */
function rulesIn(text: string, from: number, to: number, room: number): Array<readonly [number, number]> {
  const found: Array<readonly [number, number]> = []
  const wordings = new Set<string>()
  let done = from
  for (const { index: offset } of text.slice(from, to).matchAll(ruleWords)) {
    const index = from + offset
    if (index < done) continue
    const earliest = Math.max(done, boundary(text, Math.max(0, index - 200), 1))
    const before = /^.*(?:[.!?] |\n)/s.exec(text.slice(earliest, index))?.[0].length ?? 0
    const after = text.slice(index, index + 300).search(/(?<=[.!?]) |\n/)
    const start = Math.min(index, earliest + before)
    done = Math.min(to, after === -1 ? boundary(text, index + 300, -1) : index + after)
    const wording = text.slice(start, done).replace(/\d+/g, "")
    if (wordings.has(wording)) continue
    room -= done - start + gap.length
    if (room < 0) break
    wordings.add(wording)
    found.push([start, done])
  }
  return found
}

/** The beginning and the end, and from the part between them the sentences that state a rule. */
export function gist(text: string, length: number): string {
  if (text.length <= length) return text
  const quarter = Math.floor(length / 4)
  const rules = rulesIn(text, boundary(text, quarter, -1), boundary(text, text.length - quarter, 1), 2 * quarter - 8)
  const edge = Math.floor(rules.reduce((room, [start, end]) => room - (end - start + gap.length), length - 8) / 2)
  let kept = head(text, edge)
  let done = kept.length
  for (const [start, end] of [...rules, [text.length - tail(text, edge).length, text.length] as const]) {
    if (end <= done) continue
    kept += start > done ? gap + text.slice(start, end) : text.slice(done, end)
    done = end
  }
  return kept
}

export const byteLength = (text: string): number => Buffer.byteLength(text)

/** Applies a cut, which counts characters, until the result fits in so many bytes. */
export function within(bytes: number, text: string, cut: (text: string, length: number) => string): string {
  for (let length = Math.min(bytes, text.length); length > 0;) {
    const kept = cut(text, length)
    const size = byteLength(kept)
    if (size <= bytes) return kept
    length = Math.min(length - 1, Math.floor((length * bytes) / size))
  }
  return ""
}
