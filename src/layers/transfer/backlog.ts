// What an imported log leaves waiting. A daemon holds that in memory whenever it opens the chat, so it is bounded.
import { type Activity, applyToActivity, noActivity } from "../../domain/activity.ts"
import type { Logged } from "../../domain/events.ts"
import { limits } from "../../domain/limits.ts"
import { transferLimits } from "../../domain/transfer.ts"

/** One more than a client may queue, for the prompt that carries on after an interrupt. */
const mostWaiting = limits.queuedPrompts + 1
const growing = new Set(["queued", "queue_updated", "permission_request"])

export class Backlog {
  activity: Activity = noActivity
  lastSeq = 0
  /** Only the queue outlives an import, so this is the last record after which it was empty. */
  settledSeq = 0
  /** The size of the record that each waiting prompt or request came from. */
  private readonly sizes = new WeakMap<object, number>()

  /** For a record that changes nothing. */
  pass(seq: number): void {
    this.lastSeq = seq
    if (this.activity.queue.length === 0) this.settledSeq = seq
  }

  /** Gives what is wrong with the record, if anything. */
  follow(record: Logged): string | undefined {
    if (record.dir === "mux") this.activity = applyToActivity(this.activity, record)
    this.pass(record.seq)
    if (record.dir !== "mux" || !growing.has(record.kind)) return undefined

    const { queue, pending } = this.activity
    if (queue.length > mostWaiting) return `queues more than ${limits.queuedPrompts} prompts`
    if (pending.length > mostWaiting) return `leaves more than ${limits.queuedPrompts} permission requests open`
    let bytes = 0
    for (const { prompt } of queue) bytes += this.sizeOf(prompt, record)
    for (const { request } of pending) bytes += this.sizeOf(request, record)
    const limit = transferLimits.waitingBytes
    return bytes > limit ? `leaves over ${limit / 2 ** 20} MiB of prompts and requests waiting` : undefined
  }

  private sizeOf(content: object, newest: Logged): number {
    const size = this.sizes.get(content) ?? newest.line.length
    this.sizes.set(content, size)
    return size
  }
}
