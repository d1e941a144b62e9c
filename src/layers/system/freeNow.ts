/**
 * Frees a large buffer that nothing else shares. Left to the collector, every 30 MB of spent buffers would cost a full
 * collection.
 */
export function freeNow({ buffer }: Buffer): void {
  // Small buffers share a pool, which Node does not let go of.
  if (buffer instanceof ArrayBuffer && buffer.byteLength > 2 * Buffer.poolSize) buffer.transfer(0)
}
