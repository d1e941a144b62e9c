// Which of the user's words to keep when they do not all fit.
import * as Hash from "effect/Hash"
import type { Said } from "./digest.ts"
import { gist, maskedEnding, ruleWords } from "./excerpt.ts"
import { mask } from "./secrets.ts"

/** How much of a question is shown with its answer. */
export const askedLength = 300

const nudgeWords = new Set(
  `a ahead all alright and awesome can carry cont continue cool do done excellent fine for from go going good got great
  hello here hey hi it just k keep kk left lgtm looks nice now off ok okay on perfect please pls proceed resume right s
  sounds step sure task thank thanks that the there thx ty we where with work working y ya yeah yep yes you yup next
  again try retry weiter ja oui si sí sigue continua continúa да 继续 好 好的 続けて はい`.split(/\s+/),
)

/** Commands that steer the agent's own program and say nothing about the work. */
const housekeeping =
  /^\/(?:add-dir|agents|approvals|clear|compact|config|context|cost|doctor|effort|exit|export|fast|help|hooks|ide|login|logout|mcp|memory|model|permissions|plugin|quit|rate-limit-options|rename|resume|rewind|status|theme|upgrade|usage)(?:\s|$)/

const wordsOf = (text: string): Array<string> => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []

/** "continue", "ok, thanks" and the like. A bare number is not one: it picks an option. */
export function isNudge(text: string): boolean {
  if (housekeeping.test(text)) return true
  if (text.length > 80) return false
  return wordsOf(text).every((word) => nudgeWords.has(word))
}

/** A nudge that may be the answer to a question. */
export const isAssent = (nudge: string): boolean =>
  /^\W*(?:y|ya|ye[sp]|yeah|yup|sure|ok|okay|do it|please do|go (?:ahead|for)|sounds|lgtm|ja|oui|s[ií]|да|好|はい)(?![a-z])/i.test(
    nudge,
  )

/** Whether a reply ends by asking no more than "Shall I continue?". */
export function isOnlyToGoOn(reply: string): boolean {
  const question =
    reply
      .slice(-askedLength)
      .trim()
      .split(/(?<=[.!?:])\s+|\n/)
      .findLast((sentence) => /[?？]/.test(sentence)) ?? ""
  return isNudge(question.replace(/\b(?:shall|should|may|i|want|me|to|would|like|ready|anything|else)\b/gi, ""))
}

/** An instruction's first share of the brief, in characters. It gets more if there is room. */
export const gistLength = 900

const softWords =
  /\b(?:use|keep|prefer|should|only|actually|no|not|switch|change of|leave|stop|without|let['’]s|need)\b/i
const mostKept = 600
const mostAssents = 20
const keptGistChars = 48_000
const keptWholeChars = 96_000
const longestKept = 12_000
const mostWaitingChars = 2_000_000
const mostCounted = 50_000

export interface Candidate {
  text: string
  readonly back: number
  asked?: string | undefined
  readonly wording: number
  readonly words: ReadonlyArray<number>
  readonly weight: number
  /** A bare "yes". It is ranked by its question, below what the user put in words of their own. */
  readonly isAssent: boolean
}

/** Counts hashes, since the texts themselves would fill the memory. Once it is full, a new one counts as rare. */
class Tally {
  private readonly counts = new Map<number, number>()

  add(hash: number): void {
    const count = this.counts.get(hash)
    if (count !== undefined || this.counts.size < mostCounted) this.counts.set(hash, (count ?? 0) + 1)
  }

  of(hash: number): number {
    return this.counts.get(hash) ?? 1
  }
}

/** Ranks by how much a text sounds like a rule, and by how unlike the rest of the chat it is, in any language. */
export class Ranking {
  private readonly wordings = new Tally()
  private readonly words = new Tally()

  candidate({ text, back, asked }: Said, isDecision: boolean): Candidate {
    const isAssent = !isDecision && asked !== undefined && isNudge(text)
    const core = isAssent ? asked.slice(-askedLength) : gist(text, gistLength)
    const all = wordsOf(core)
      .filter((word) => !/\d/.test(word))
      .map(Hash.string)
    const wording = all.reduce((hash, word) => (Math.imul(hash, 31) + word) & 0x3fffffff, 0)
    const words = [...new Set(all)]
    this.wordings.add(wording)
    for (const word of words) this.words.add(word)
    const force = isDecision || core.search(ruleWords) !== -1 ? 4 : softWords.test(core) ? 2 : 1
    const weight = (isAssent ? force / 6 : force) / Math.max(core.length, 200) ** 0.25
    return { text, back, asked, wording, words, isAssent, weight }
  }

  score({ wording, words, weight }: Candidate): number {
    const rarest = words
      .map((word) => this.words.of(word))
      .sort((a, b) => a - b)
      .slice(0, 3)
    const rarity = rarest.reduce((sum, uses) => sum + 1 / Math.sqrt(uses), 0) / 3
    return (weight * (rarity + 0.2)) / Math.sqrt(this.wordings.of(wording))
  }
}

/** A bounded set of candidates. Of two with the same words, the one that came in first stays. */
export class Shortlist {
  dropped = 0
  private readonly ranking: Ranking
  private candidates = new Map<string, Candidate>()
  private waitingChars = 0

  constructor(ranking: Ranking) {
    this.ranking = ranking
  }

  copy(): Shortlist {
    return Object.assign(new Shortlist(this.ranking), this, { candidates: new Map(this.candidates) })
  }

  /** The new entry, unless these words are there already. */
  add(said: Said, isDecision = false): Candidate | undefined {
    // The same short answer may be given to many questions.
    const key = said.text.length < 12 || said.asked !== undefined ? `${said.back} ${said.text}` : said.text
    if (this.candidates.has(key)) return undefined
    const candidate = this.ranking.candidate(said, isDecision)
    this.candidates.set(key, candidate)
    this.waitingChars += said.text.length + (said.asked?.length ?? 0)
    if (this.candidates.size > 3 * mostKept || this.waitingChars > mostWaitingChars) this.best()
    return candidate
  }

  /** Drops all but the best, and gives those in order. */
  best(): Array<Said> {
    const ranked = [...this.candidates]
      .map(([key, candidate]) => ({ key, candidate, score: this.ranking.score(candidate) }))
      .sort((a, b) => b.score - a.score)
    this.candidates = new Map()
    this.waitingChars = 0
    let gistChars = 0
    let wholeChars = 0
    let assents = 0
    for (const { key, candidate } of ranked) {
      if (candidate.isAssent && ++assents > mostAssents) continue
      gistChars += Math.min(candidate.text.length, gistLength)
      if (gistChars > keptGistChars || this.candidates.size === mostKept) break
      const length = wholeChars < keptWholeChars ? longestKept : gistLength
      const isLong = candidate.text.length > length
      // A copy, because a piece of a string keeps the whole string in memory.
      if (isLong) candidate.text = structuredClone(gist(mask(candidate.text), length))
      const { asked = "" } = candidate
      if (asked.length > askedLength) candidate.asked = structuredClone(maskedEnding(asked, askedLength))
      wholeChars += candidate.text.length
      this.candidates.set(isLong ? candidate.text : key, candidate)
    }
    this.dropped += ranked.length - this.candidates.size
    return [...this.candidates.values()].map(({ text, back, asked }) => ({ text, back, asked }))
  }
}
