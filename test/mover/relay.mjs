// Stands between a mover and its ssh, to cut or alter what passes. Usage: relay.mjs PROGRAM [ARGUMENT...]
// RELAY is JSON: {cutAt: method, isDelivered, stall, afterBytes, rewrite: [pattern, replacement], countTo: file,
// recordTo: file, before: [method, shell command]}.
import { execSync, spawn } from "node:child_process"
import { appendFileSync, writeFileSync } from "node:fs"

const fault = JSON.parse(process.env.RELAY ?? "{}")
const { cutAt, isDelivered, stall, afterBytes = Infinity, rewrite, countTo, recordTo, before } = fault
// Like another machine, it gets no Ctrl-C of ours.
const child = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"], detached: true })
let passed = 0
let isCut = false
let dropsReply = false

function cut() {
  isCut = true
  child.kill("SIGKILL")
}

function pass(chunk, to) {
  if (isCut) return
  to.write(chunk)
  passed += chunk.length
  if (countTo) writeFileSync(countTo, String(passed))
  if (passed > afterBytes) setTimeout(cut, 500, (isCut = true))
}

process.on("SIGINT", () => {})
process.on("SIGTERM", cut)
for (const stream of [child.stdin, process.stdout]) stream.on("error", () => {})
process.stdin
  .on("end", () => child.stdin.end())
  .on("data", (chunk) => {
    if (recordTo) appendFileSync(recordTo, chunk)
    if (before && chunk.includes(`"transfer/${before[0]}"`)) execSync(before[1])
    if (cutAt === undefined || !chunk.includes(`"transfer/${cutAt}"`)) return pass(chunk, child.stdin)
    if (stall) return console.error("stalled")
    if (!isDelivered) return cut()
    dropsReply = true
    pass(chunk, child.stdin)
  })
child.stdout.on("data", (chunk) => {
  if (dropsReply) return cut()
  const altered = rewrite && chunk.toString("latin1").replace(new RegExp(rewrite[0], "g"), rewrite[1])
  pass(altered ? Buffer.from(altered, "latin1") : chunk, process.stdout)
})
child.on("exit", (code) => process.stdout.write("", () => process.exit(code ?? 255)))
