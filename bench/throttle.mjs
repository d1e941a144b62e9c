// Runs a program with its input held to a rate, as on a slower network. Usage: throttle.mjs BYTES_A_SECOND PROGRAM...
import { spawn } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"

const [rate, program, ...args] = process.argv.slice(2)
const child = spawn(program, args, { stdio: ["pipe", "inherit", "inherit"] })
child.on("exit", (code) => process.exit(code ?? 255))
process.on("SIGTERM", () => child.kill())
child.stdin.on("error", () => {})

let freeAt = 0
for await (const chunk of process.stdin) {
  // A link that was idle has saved up only a few milliseconds.
  freeAt = Math.max(freeAt, performance.now() - 10) + (1000 * chunk.length) / Number(rate)
  if (freeAt > performance.now()) await sleep(freeAt - performance.now())
  if (!child.stdin.write(chunk)) await once(child.stdin, "drain")
}
child.stdin.end()
