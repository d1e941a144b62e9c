import { spawnSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

/** How many times each verb and method is timed. */
export const runs = Number(process.env.ACPMUX_BENCH_RUNS ?? 9)

/** Fails the case when the product has gained something that the case does not time. */
export function requireTimed(wanted, timedOnes) {
  const found = new Set(timedOnes)
  const missing = wanted.filter((name) => !found.has(name))
  if (missing.length > 0) throw new Error(`no timing for: ${missing.join(", ")}`)
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]

export async function timed(action) {
  const start = performance.now()
  await action()
  return performance.now() - start
}

/** The median milliseconds of each action. They take turns, so that a busy moment hits all alike. */
export async function race(actions, { runs = 9, warmUp = 1 } = {}) {
  const times = actions.map(() => [])
  for (let run = -warmUp; run < runs; run++) {
    for (const [index, action] of actions.entries()) {
      const ms = await timed(() => action(run + warmUp))
      if (run >= 0) times[index].push(ms)
    }
  }
  return times.map(median)
}

/** Runs a whole command, its output discarded. A failure throws. */
export function command(argv, options) {
  const { status, stderr } = spawnSync(argv[0], argv.slice(1), { stdio: ["ignore", "ignore", "pipe"], ...options })
  if (status !== 0) throw new Error(`${argv.join(" ")} exited ${status}\n${stderr}`)
}

export const bareNode = (env) => command([process.execPath, "-e", "0"], { env })

/** Resident memory in MiB: `VmRSS` now, or `VmHWM` at its peak. */
export const memoryOf = (pid, field = "VmRSS") =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024

/** V8 gives garbage back once a process has been still for a while. */
export const idleMemoryOf = (pid) => sleep(45_000).then(() => memoryOf(pid))

export const ms = (value) => `${value < 10 ? value.toFixed(2) : Math.round(value)} ms`

/** One row of the results: what was measured, the figure, and for a goal whether it is met. */
export function report(name, figure, goal, isMet) {
  console.log(`| ${name} | ${figure} | ${goal === undefined ? "" : `${goal}: ${isMet ? "met" : "MISSED"}`} |`)
}
