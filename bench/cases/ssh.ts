// Moves over a real sshd on loopback, beside `rsync -z` of the same files and a bare login.
import { randomUUID } from "node:crypto"
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import { folder } from "../../test/git/repo.ts"
import { scratchUser, bin, scripted } from "../../test/support/scratch.ts"
import { install, installAcpmux, relay } from "../../test/mover/programs.ts"
import { startSshd } from "../../test/system/support/sshd.ts"
import { command, median, memoryOf, ms, race, report, timed } from "../support.ts"

/** Real code and prose, which compress as a chat about code does. */
const corpus = (() => {
  const source = new URL("../../node_modules/effect/src/", import.meta.url)
  const names = readdirSync(source).filter((name) => name.endsWith(".ts"))
  return names.map((name) => readFileSync(new URL(name, source), "latin1")).join("")
})()

function fill(path, bytes, recordOf) {
  mkdirSync(dirname(path), { recursive: true })
  for (let written = 0, index = 0; written < bytes;) {
    const lines = Array.from({ length: 1000 }, () => {
      const start = (++index * 104_729) % (corpus.length - 700)
      return `${JSON.stringify(recordOf(corpus.slice(start, start + 700), index))}\n`
    }).join("")
    appendFileSync(path, lines)
    written += Buffer.byteLength(lines)
  }
}

/** Gives a chat this many bytes, half in its log and half in Claude's store. */
async function grow(user, name, bytes) {
  const { sessionId, agentSessionId } = await user.json(["show", name])
  await user.ok(["daemon", "stop"])
  const events = join(user.acpmuxHome, "sessions", sessionId, "events")
  const log = join(events, readdirSync(events).at(-1))
  const { seq, at } = JSON.parse(readFileSync(log, "utf8").trimEnd().split("\n").at(-1))
  fill(log, bytes / 2, (text, index) => {
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text } }
    const msg = { jsonrpc: "2.0", method: "session/update", params: { sessionId: agentSessionId, update } }
    return { seq: seq + index, at: at + index, dir: "in", kind: "agent_message_chunk", msg }
  })
  const store = join(user.home, ".claude/projects", user.project.replace(/[^a-z\d]/gi, "-"), `${agentSessionId}.jsonl`)
  let uuid = null
  fill(store, bytes / 2, (text, index) => {
    const type = index % 2 ? "user" : "assistant"
    const [parentUuid, message] = [uuid, { role: type, content: [{ type: "text", text }] }]
    uuid = randomUUID()
    const timestamp = new Date(at + index).toISOString()
    return { parentUuid, type, message, uuid, timestamp, cwd: user.project, sessionId: agentSessionId }
  })
  await user.ok(["show", name])
  return [log, store]
}

async function withMachines(use) {
  const config = { harnesses: { claude: scripted("claude", "--modes", "default") } }
  const [laptop, vm] = [scratchUser({ config }), scratchUser({ config })]
  installAcpmux(vm)
  const sshd = await startSshd(vm)
  const options = { env: laptop.env, cwd: laptop.project }
  try {
    await vm.ok(["ls"])
    await use({
      laptop,
      vm,
      login: () => command(["ssh", "-F", sshd.config, "vm", "true"], options),
      rsync: (files, to) => command(["rsync", "-z", "-e", `ssh -F ${sshd.config}`, ...files, `vm:${to}/`], options),
      transfer: (...args) =>
        command([process.execPath, bin, "transfer", ...args, "--ssh-config", sshd.config], options),
    })
  } finally {
    sshd.stop()
    await Promise.all([laptop.dispose(), vm.dispose()])
  }
}

const small = () =>
  withMachines(async ({ laptop, login, transfer }) => {
    folder(laptop.project).init().soil()
    const runs = 9
    for (let run = 0; run <= runs; run++) await laptop.ok(["run", "--name", `alone${run}`, "hi"])
    await laptop.ok(["run", "--name", "fix", "hi"])
    const edit = (run) => writeFileSync(join(laptop.project, "both.txt"), `${run}`)
    const [bare, there, back, alone] = await race(
      [
        login,
        (run) => (edit(run), transfer("fix", "--to", "vm")),
        () => transfer("fix", "--from", "vm"),
        (run) => transfer(`alone${run}`, "--to", "vm", "--no-files"),
      ],
      { runs },
    )
    report("Bare ssh login", ms(bare))
    const moves = { "with a dirty repository": there, "fetched back with it": back, alone }
    for (const [name, time] of Object.entries(moves)) {
      report(`Small chat, ${name}`, `${ms(time)}, ${(time / bare).toFixed(2)}x`, "3x the login", time <= 3 * bare)
    }
  })

const throttle = `${process.execPath} ${fileURLToPath(new URL("../throttle.mjs", import.meta.url))}`

const large = () =>
  withMachines(async ({ laptop, vm, rsync, transfer }) => {
    let [count, size] = [0, 0]

    /** The medians of rsync and of a move, with this in front of ssh. */
    async function compare(runs, wrapper) {
      const [copies, moves] = [[], []]
      install(laptop, "ssh", `${wrapper} /usr/bin/ssh "$@"`)
      for (let run = 0; run < runs; run++) {
        const name = `big${count++}`
        await laptop.ok(["run", "--name", name, "hi"])
        const files = await grow(laptop, name, 200e6)
        size = files.reduce((sum, file) => sum + statSync(file).size, 0)
        // Or the first to sync a file would pay for writing it.
        command(["sync", ...files], {})
        copies.push(await timed(() => rsync(files, join(vm.home, "copy"))))
        rmSync(join(vm.home, "copy"), { recursive: true })
        moves.push(await timed(() => transfer(name, "--to", "vm")))
        for (const user of [laptop, vm]) {
          await user.ok(["rm", name])
          rmSync(join(user.home, ".claude"), { recursive: true, force: true })
        }
      }
      return [median(copies), median(moves)]
    }

    // This run also warms up.
    const countTo = join(laptop.root, "sent")
    await compare(1, `RELAY='${JSON.stringify({ countTo })}' exec ${relay}`)
    const sent = Number(readFileSync(countTo, "utf8")) / 1e6
    const chat = `${Math.round(size / 1e6)} MB chat`
    const [copy, move] = await compare(5, "exec")
    report(`${chat}, rsync -z`, ms(copy))
    report(
      `${chat}, verified and guarded`,
      `${ms(move)}, ${(move / copy).toFixed(2)}x`,
      "2x rsync -z",
      move <= 2 * copy,
    )
    report(`${chat}, bytes through ssh`, `${sent.toFixed(1)} MB`, "60 MB", sent <= 60)
    report(`${chat}, peak of the receiving daemon`, `${Math.round(memoryOf(await vm.daemonPid(), "VmHWM"))} MiB`)
    const [slowCopy, slowMove] = await compare(3, `exec ${throttle} 12500000`)
    report(`${chat}, both held to 100 Mbit/s`, `${ms(slowMove)}, ${(slowMove / slowCopy).toFixed(2)}x rsync -z`)
  })

export async function run() {
  await small()
  await large()
}
