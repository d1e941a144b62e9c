import type { JsonObject } from "../domain/json.ts"
import { parseRecord } from "./storeFilter.ts"

const mostWaiting = 128

interface Waiting {
  readonly callId: string
  record: Buffer | JsonObject
  isCopied?: boolean
}

/** Read backwards, a tool's result comes before its call. It waits here, unparsed, until the call shows if it matters. */
export class WaitingResults {
  private readonly waiting: Array<Waiting> = []

  add(callId: string, record: Buffer | JsonObject): void {
    if (this.waiting.push({ callId, record }) > mostWaiting) this.waiting.shift()
  }

  /** Gives the way to read the result. */
  remove(callId: string | undefined): () => JsonObject | undefined {
    const at = this.waiting.findLastIndex((each) => each.callId === callId)
    const record = at === -1 ? undefined : this.waiting.splice(at, 1)[0]?.record
    return () => (Buffer.isBuffer(record) ? parseRecord(record) : record)
  }

  /** Call it before the memory of the lines so far is used again. */
  copyLines(): void {
    for (const each of this.waiting) {
      if (Buffer.isBuffer(each.record) && !each.isCopied) each.record = Buffer.from(each.record)
      each.isCopied = true
    }
  }
}
