const MiB = 1024 * 1024

export const limits = {
  messageBytes: 15 * MiB,
  storeLineBytes: 64 * MiB,
  jsonDepth: 256,
  capsuleBytes: 65_536,
  queuedPrompts: 1000,
  unsentBytes: 32 * MiB,
  /** Keeps a page of events well inside one message. */
  pageBytes: 8 * MiB,
} as const
