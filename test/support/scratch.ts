// A scratch user with a cleared environment, for tests and benchmarks that run the built CLI.
import { spawn } from "node:child_process"
import { once } from "node:events"
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"

export const bin = fileURLToPath(new URL("../../bin/acpmux.cjs", import.meta.url))

export const scripted = (family, ...flags) => ({ argv: [process.execPath, bin, "scripted-agent", ...flags], family })

/** Polls until `probe` gives something truthy. The limit only ends a test that would hang. */
export async function eventually(probe, limitMs = 30_000) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(20)) {
    const found = await probe()
    if (found) return found
  }
  throw new Error(`never happened: ${probe}`)
}

export async function finish(child, input = "") {
  child.stdin.on("error", () => {}).end(input)
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")])
  return { code, stdout, stderr }
}

/** Kills what still runs with this scratch home, and gives how many there were. */
function killProcessesOf(home) {
  const pids = existsSync("/proc") ? readdirSync("/proc").filter((name) => /^\d+$/.test(name)) : []
  return pids.filter((pid) => {
    try {
      const isOurs = readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(`HOME=${home}`)
      return isOurs && pid !== `${process.pid}` && process.kill(Number(pid), "SIGKILL")
    } catch {
      return false
    }
  }).length
}

/** By default it has two scripted agents, `alpha` and `beta`. Call `dispose` when done. */
export function scratchUser({ config = {}, env = {}, under = tmpdir() } = {}) {
  const root = realpathSync(mkdtempSync(join(under, "acpmux-")))
  const home = join(root, "home")
  const project = join(home, "project")
  const acpmuxHome = env.ACPMUX_HOME ?? join(home, ".acpmux")
  for (const folder of [project, acpmuxHome, join(root, "tmp")]) mkdirSync(folder, { recursive: true, mode: 0o700 })

  const user = {
    root,
    home,
    project,
    acpmuxHome,
    socket: join(acpmuxHome, "acpmux.sock"),
    env: { HOME: home, TMPDIR: join(root, "tmp"), PATH: "/usr/bin:/bin", SHELL: "/bin/sh", ...env },
    configure(settings) {
      const harnesses = { alpha: scripted("alpha"), beta: scripted("beta") }
      writeFileSync(join(acpmuxHome, "config.json"), JSON.stringify({ harnesses, ...settings }))
    },
    spawn: (args, options = {}) =>
      spawn(process.execPath, [bin, ...args], { cwd: project, ...options, env: { ...user.env, ...options.env } }),
    /** Runs `acpmux ...args` to its end: `{code, stdout, stderr}`. */
    run: (args, { input, ...options } = {}) => finish(user.spawn(args, options), input),
    /** Like `run`, but a failure throws. */
    async ok(args, options) {
      const result = await user.run(args, options)
      if (result.code !== 0) throw new Error(`acpmux ${args.join(" ")} exited ${result.code}\n${result.stderr}`)
      return result
    },
    json: async (args, options) => JSON.parse((await user.ok([...args, "--json"], options)).stdout),
    daemonPid: async () => (await user.json(["daemon", "status"])).pid,
    async killDaemon() {
      const pid = await user.daemonPid()
      process.kill(pid, "SIGKILL")
      await eventually(async () => (await user.run(["daemon", "status"])).code !== 0)
    },
    async dispose() {
      if (existsSync(root)) await user.run(["daemon", "stop"], { cwd: root })
      // That misses a daemon that is still starting, as under the endpoint of a move that was refused at its source.
      // And a daemon refuses to stop just after an agent has had the keyboard.
      await eventually(() => killProcessesOf(home) === 0)
      rmSync(root, { recursive: true, force: true, maxRetries: 5 })
    },
  }
  user.configure(config)
  return user
}
