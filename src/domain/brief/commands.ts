// The last commands of a chat, and those that failed and never passed afterwards. Gathered newest first.
import type { Digest, Run } from "./digest.ts"
import { maskedBeginning, maskedEnding } from "./excerpt.ts"

const mostListed = 15
const mostFailing = 4
/** A failure this many commands ago is history. */
const lookBack = 2000

const check = /\b(?:\w*tests?|spec|jest|build|lint|check|tsc|make|cargo|mypy|ruff|gradlew?|mvn|compile|clippy|vet)\b/

/** `npm test` settles `cd app && npm test 2>&1 | tail`. */
const identity = (command: string): string =>
  command
    .slice(0, 500)
    .replace(/^cd \S+ && | 2>&1|\| ?(?:head|tail)\b[^|]*$/g, "")
    .trim()

export const outcomeOf = (exitCode: unknown, hasFailed: boolean): string =>
  typeof exitCode === "number" && exitCode !== 0 ? `exit ${exitCode}` : hasFailed ? "failed" : "ok"

export const noResult = "no result"

export class Commands {
  private commands: Array<Run> = []
  private failing: Array<Run> = []
  private settled = new Set<string>()
  private count = 0

  copy(): Commands {
    const { commands, failing, settled, count } = this
    return Object.assign(new Commands(), {
      commands: [...commands],
      failing: [...failing],
      settled: new Set(settled),
      count,
    })
  }

  get needsMore(): boolean {
    return this.count < lookBack
  }

  add(run: Run): void {
    if (!this.needsMore) return
    this.count++
    if (this.commands.length < mostListed) {
      this.commands.push({ command: maskedBeginning(run.command, 400), outcome: run.outcome })
    }
    this.settle(run)
  }

  addOlder({ commands, failing }: Pick<Digest, "commands" | "failing">): void {
    if (!this.needsMore) return
    for (const run of failing) this.settle(run)
    for (const run of commands) this.add(run)
  }

  finish(): Pick<Digest, "commands" | "failing"> {
    return { commands: this.commands, failing: this.failing }
  }

  private settle({ command, outcome, output = "" }: Run): void {
    const key = identity(command)
    if (outcome === noResult || this.settled.has(key)) return
    this.settled.add(key)
    // A silent failure, such as a `grep` that finds nothing, has nothing to tell.
    if (outcome === "ok" || output.trim() === "") return
    if (this.failing.length === mostFailing) {
      // An older test or build outranks a mistyped `ls`, though never the newest failure.
      const lesser = this.failing.findLastIndex((run) => !check.test(run.command))
      if (lesser < 1 || !check.test(key)) return
      this.failing.splice(lesser, 1)
    }
    this.failing.push({ command: maskedBeginning(command, 400), outcome, output: maskedEnding(output.trim(), 3000) })
  }
}
