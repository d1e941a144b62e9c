import { MessageChannel, type MessagePort } from "node:worker_threads"

let nowhere: MessagePort | undefined

/**
 * Frees a large buffer that nothing else shares, by handing it to a closed port. Left to the collector, every 30 MB
 * of spent buffers would cost a full collection.
 */
export function freeNow({ buffer }: Buffer): void {
  if (buffer.byteLength <= Buffer.poolSize) return
  if (nowhere === undefined) {
    nowhere = new MessageChannel().port1
    nowhere.close()
  }
  nowhere.postMessage(null, [buffer as ArrayBuffer])
}
