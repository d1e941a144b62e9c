// Each verb as a whole command, and as a multiple of `node -e 0`.
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { makeProgram } from "../../src/cli/program.ts"
import { verbs } from "../../src/cli/verbs.ts"
import { useScriptedDriver } from "../../test/consent/support/desktop.ts"
import { bin, eventually, scratchUser } from "../../test/support/scratch.ts"
import { commitFiles, sizes, userWithChats } from "../chats.ts"
import { bareNode, command, idleMemoryOf, median, memoryOf, ms, report, requireTimed, runs, timed } from "../support.ts"

const asking = async (user) => {
  await user.ok(["send", "main", "--no-wait", "!ask edit Write"])
  await eventually(async () => (await user.json(["show", "main"])).pending.length)
}
const spare = async (user) => {
  await user.run(["rm", "spare"])
  await user.ok(["run", "--name", "spare"])
}
const first = (line) => (user) => user.ok(line.split(" "))

/** The verbs that have a goal. `prepare` comes before each run. */
const quick = [
  { line: "--help" },
  { line: "run --help" },
  { line: "ls" },
  { line: "ls --all --json" },
  { line: "show main" },
  { line: "attach main" },
  { line: "log main" },
  { line: "transcript main" },
  { line: "send main hello" },
  { line: "set main --policy ask" },
  { line: "queue main" },
  { line: "cancel main" },
  { line: "allow main", prepare: asking },
  { line: "deny main", prepare: asking },
  { line: "close spare", prepare: spare },
  { line: "rm spare", prepare: spare },
  { line: "continue main --to beta" },
  { line: "trust" },
  { line: "claim main" },
  { line: "host status" },
  { line: "host join --team bench", prepare: first("host leave") },
  { line: "host consent grant --screen" },
  { line: "host consent revoke" },
  { line: "host consent log" },
  { line: "host leave", prepare: first("host join --team bench") },
  { line: "daemon status" },
  { line: "completion bash" },
  { line: "completion --complete -- send m" },
]

const initialize = (params) => `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`
const acpHello = { input: initialize({ protocolVersion: 1 }), answer: '"result"' }
const mcpHello = {
  input: initialize({ protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "bench", version: "1" } }),
  answer: '"result"',
}

async function bringBack(user, other) {
  if (!(await other.json(["ls"])).sessions.some(({ name }) => name === "main")) return
  await other.ok(["transfer", "main", "--to", user.socket, "--cwd", user.project, "--control", "none"])
}

/** These start an agent, a daemon or git. One with an `answer` never ends, and is timed until it prints that. */
const others = [
  { line: "run hello" },
  { line: "checkpoint NAME --stat" },
  { line: "checkpoint NAME --restore" },
  { line: "transfer main --to SOCKET --cwd DIR", prepare: bringBack },
  { line: "doctor" },
  { line: "acp", ...acpHello },
  { line: "scripted-agent", ...acpHello },
  { line: "desktop", answer: "Hosting" },
  { line: "cua-mcp", ...mcpHello },
  { line: "cua-helper scripted-driver SCREEN", ...mcpHello },
  { line: "daemon stop", prepare: first("ls") },
  { line: "daemon run", answer: "listens" },
]

/** It makes homes of its own, so it has no size. */
const demo = { line: "demo" }

/** Commands that only acpmux itself runs, and what times them. */
const timedWithin = {
  "transfer-endpoint": "every move of the case `ssh`",
  "cua-helper": "`desktop`",
  "cua-helper driver": "every call of the case `consent`",
  "cua-helper release-input": "the revoke of the case `consent`",
}

/** Every command and subcommand that does more than hold others. */
async function everyCommand() {
  const below = (parent, path) =>
    parent.commands.length === 0 ? path : parent.commands.flatMap((each) => below(each, `${path} ${each.name()}`))
  const defined = async (verb) => (await makeProgram(verb)).commands.find((each) => each.name() === verb)
  return (await Promise.all(Object.keys(verbs).map(async (verb) => below(await defined(verb), verb)))).flat()
}

async function timeToAnswer(user, args, { input = "", answer }) {
  const start = performance.now()
  const child = user.spawn(args)
  const closed = once(child, "close")
  let printed = ""
  let elapsed
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      printed += chunk
      if (elapsed !== undefined || !printed.includes(answer)) return
      elapsed = performance.now() - start
      child.kill()
    })
  }
  child.stdin.write(input)
  await closed
  if (elapsed === undefined) throw new Error(`acpmux ${args.join(" ")} gave no answer\n${printed}`)
  return elapsed
}

async function measure(verb, { user, other, words = {}, count = runs }) {
  const args = verb.line.split(" ").map((word) => words[word] ?? word)
  const whole = () => command([process.execPath, bin, ...args], { env: user.env, cwd: user.project })
  const times = [[], []]
  for (let run = 0; run <= count; run++) {
    await verb.prepare?.(user, other)
    times[0].push(await (verb.answer ? timeToAnswer(user, args, verb) : timed(whole)))
    times[1].push(await timed(() => bareNode(user.env)))
  }
  // The first run writes the code cache.
  const [time, node] = times.map((each) => median(each.slice(1)))
  return { time, ratio: time / node }
}

async function reportIdleDaemon(user) {
  await user.ok(["daemon", "stop"])
  await user.ok(["ls"])
  const pid = await user.daemonPid()
  const fresh = Math.round(memoryOf(pid))
  const idle = await idleMemoryOf(pid)
  report("Daemon, idle for 45 s", `${Math.round(idle)} MiB (${fresh} MiB just after its start)`, "70 MiB", idle <= 70)
}

/** Gives the home what the other verbs need, and says what each of their words in capitals stands for. */
async function equip(user, other, size) {
  commitFiles(user, size)
  const { argv } = useScriptedDriver(user)
  await other.ok(["trust"])
  await user.ok(["continue", "main", "--to", "beta", "--start"])
  const [name] = readdirSync(join(user.project, ".git", "refs", "acpmux", "checkpoints"))
  return { NAME: name, SOCKET: other.socket, DIR: other.project, SCREEN: argv.at(-1) }
}

export async function run() {
  const lines = [...quick, ...others, demo].map(({ line }) => `${line} `).filter((line) => !line.includes("--help"))
  const commands = await everyCommand()
  const timedHere = commands.filter((name) => lines.some((line) => line.startsWith(`${name} `)))
  requireTimed(commands, [...timedHere, ...Object.keys(timedWithin)])

  const results = new Map([...quick, ...others].map((verb) => [verb, []]))
  let story
  for (const size of sizes) {
    const user = await userWithChats(size)
    const other = scratchUser()
    try {
      for (const verb of quick) results.get(verb).push(await measure(verb, { user }))
      if (size === sizes[0]) await reportIdleDaemon(user)
      const stage = { user, other, words: await equip(user, other, size), count: Math.min(runs, 5) }
      for (const verb of others) results.get(verb).push(await measure(verb, stage))
      story ??= await measure(demo, { user, count: 1 })
    } finally {
      await Promise.all([user.dispose(), other.dispose()])
    }
  }

  for (const [verb, found] of results) {
    const figures = found.map(({ time, ratio }, size) => `${sizes[size].label} ${ms(time)} (${ratio.toFixed(1)}x)`)
    const goal = quick.includes(verb) ? ["2.5x", found.every(({ ratio }) => ratio <= 2.5)] : []
    report(`\`${verb.line}\`${verb.answer ? ", to its first answer" : ""}`, figures.join("; "), ...goal)
  }
  report("`demo`", ms(story.time))
  for (const [name, within] of Object.entries(timedWithin)) report(`\`${name}\``, `part of ${within}`)
}
