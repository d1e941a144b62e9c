import { processEntry } from "../system/processTable.ts"

/** One process for good: whoever gets its pid later is not it. */
export interface Pinned {
  readonly pid: number
  readonly startedAt: string | undefined
}

export const pin = (pid: number): Pinned => ({ pid, startedAt: processEntry(pid)?.startedAt })

export const isAlive = ({ pid, startedAt }: Pinned): boolean =>
  startedAt !== undefined && processEntry(pid)?.startedAt === startedAt
