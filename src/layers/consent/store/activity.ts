// Which calls are running, and when an agent last had the keyboard.
import type { AuditEntry, ToolUse } from "../../../domain/consent.ts"
import type { Connection } from "../../../services/Caller.ts"

/** How long after an action its keys and clicks may still be turning into a request. */
const keyboardQuietMs = 2000
const longActionMs = 60_000

export class Activity {
  /** A call is undefined while its question is open. */
  private readonly hosts = new Map<Connection, Map<number, ToolUse | undefined>>()
  /** When the last action ended. */
  lastActedAt = -Infinity

  /** The last action in the log may have run until the daemon before this one died. */
  recall(last: AuditEntry, controlSince: number, now: number): void {
    const mayHaveRunOn = last.event === "call" && last.at >= controlSince
    this.lastActedAt = Math.min(now, last.at + (mayHaveRunOn ? longActionMs : 0))
  }

  get connections(): ReadonlyArray<Connection> {
    return [...this.hosts.keys()]
  }

  get inUse(): ReadonlyArray<ToolUse> {
    return [...this.hosts.values()].flatMap((calls) => [...calls.values()].filter((use) => use !== undefined))
  }

  hasKeyboard(now: number): boolean {
    return Math.abs(now - this.lastActedAt) < keyboardQuietMs || this.inUse.some(({ surface }) => surface === "control")
  }

  /** False if it is a host already. */
  addHost(host: Connection): boolean {
    return !this.hosts.has(host) && this.hosts.set(host, new Map()).has(host)
  }

  /** Gives the calls that it left running. */
  removeHost(host: Connection, now: number): ReadonlyArray<ToolUse> {
    const left = [...(this.hosts.get(host)?.keys() ?? [])].flatMap((id) => this.end(host, id, now) ?? [])
    this.hosts.delete(host)
    return left
  }

  expect(host: Connection, id: number): void {
    this.hosts.get(host)?.set(id, undefined)
  }

  /** False if the call has ended since it was expected, or the connection is no host. */
  begin(host: Connection, id: number, use: ToolUse): boolean {
    const calls = this.hosts.get(host)
    if (calls?.has(id) !== true) return false
    calls.set(id, use)
    return true
  }

  end(host: Connection, id: number, now: number): ToolUse | undefined {
    const use = this.hosts.get(host)?.get(id)
    this.hosts.get(host)?.delete(id)
    if (use?.surface === "control") this.lastActedAt = now
    return use
  }
}
