// The end of a transcript, gathered newest first. What does not fit is only counted.
import { limits } from "../limits.ts"
import type { Digest, Message } from "./digest.ts"
import { beginning, byteLength, ending, maskedEnding, secretReach } from "./excerpt.ts"
import { mask } from "./secrets.ts"

export const separator = "\n\n"
export const labelled = ({ role, text }: Pick<Message, "role" | "text">): string => `${role}: ${text}`
const overheadOf = (role: Message["role"]): number => labelled({ role, text: separator }).length

/** Another window than the end: it leaves out the newest `skip` messages, and those that lack `containing`. */
export interface Window {
  readonly skip?: number | undefined
  readonly containing?: string | undefined
}

type Transcript = Pick<Digest, "messages" | "olderMessages" | "olderBytes">

const matchContext = 4000
const longestSearched = 16_000_000

/** A message that has the words, with a long one cut down to the places around them. A secret matches nothing. */
function matchIn(message: Message, words: string): Message | undefined {
  const pattern = new RegExp(RegExp.escape(words), "gi")
  if (message.text.search(pattern) === -1) return undefined
  const text = mask(message.text)
  const places: Array<string> = []
  let done = 0
  for (const { index } of text.matchAll(pattern)) {
    if (index < done) continue
    if (text.length <= 4 * matchContext) return { ...message, text }
    done = index + matchContext
    const place = ending(text.slice(0, index), matchContext) + beginning(text.slice(index), matchContext + words.length)
    if (places.push(place) === 6) break
  }
  return places.length === 0 ? undefined : { ...message, text: places.join("\n"), lost: 0 }
}

export class RecentMessages {
  private messages: Array<Message> = []
  private keptBytes = 0
  private olderMessages = 0
  private olderBytes = 0
  /** The reply being gathered: all that the agent wrote between two prompts. */
  private reply = ""
  private replyLost = 0
  private replySeq = 0
  private toSkip: number
  private readonly containing: string | undefined

  constructor({ skip = 0, containing }: Window = {}) {
    this.toSkip = skip
    this.containing = containing
  }

  copy(): RecentMessages {
    return Object.assign(new RecentMessages(), this, { messages: [...this.messages] })
  }

  get needsText(): boolean {
    if (this.containing !== undefined) return this.reply.length < longestSearched
    return this.keptBytes < limits.capsuleBytes && this.reply.length < limits.capsuleBytes + 2 * secretReach
  }

  addPrompt(text: string, seq: number): void {
    this.endReply()
    this.add({ role: "User", text, seq, lost: 0 })
  }

  /** Puts text before the reply so far. A streamed chunk `runsOn` into it; anything else is a paragraph. */
  addReply(text: string, seq: number, runsOn: boolean): void {
    if (!this.needsText) return this.countReply(byteLength(text), runsOn)
    this.reply = text + (runsOn || this.reply === "" ? "" : separator) + this.reply
    this.replySeq = seq
  }

  countReply(bytes: number, runsOn: boolean): void {
    this.replyLost += bytes + (runsOn || (this.reply === "" && this.replyLost === 0) ? 0 : separator.length)
  }

  addOlder({ messages, olderMessages, olderBytes }: Transcript, seq: number | undefined): void {
    this.endReply()
    for (const message of messages) this.add(seq === undefined ? message : { ...message, seq })
    this.olderMessages += olderMessages
    this.olderBytes += olderBytes
    // Nothing may be kept from beyond a gap.
    if (olderMessages > 0) this.keptBytes = Infinity
  }

  finish(): Transcript {
    this.endReply()
    return { messages: this.messages, olderMessages: this.olderMessages, olderBytes: this.olderBytes }
  }

  private endReply(): void {
    const message: Message = { role: "Assistant", text: this.reply, seq: this.replySeq, lost: this.replyLost }
    this.reply = ""
    this.replyLost = 0
    if (message.lost > 0 || message.text.trim() !== "") this.add(message)
  }

  private add(whole: Message): void {
    const message = this.containing === undefined ? whole : matchIn(whole, this.containing)
    if (message === undefined || this.toSkip-- > 0) return
    const textBytes = byteLength(message.text)
    const bytes = overheadOf(message.role) + textBytes + message.lost
    if (this.keptBytes >= limits.capsuleBytes) {
      this.olderMessages++
      this.olderBytes += bytes
      return
    }
    this.keptBytes += bytes
    if (message.text.length <= limits.capsuleBytes) this.messages.push(message)
    else {
      const text = maskedEnding(message.text, limits.capsuleBytes)
      this.messages.push({ ...message, text, lost: message.lost + Math.max(1, textBytes - byteLength(text)) })
    }
  }
}
