// `continue` on a large chat begun outside acpmux, `ls --all` over many, and a handoff of a long log.
import { mkdirSync, unlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { formats, jsonLines } from "../../test/brief/support/formats.ts"
import { plantChat } from "../../test/brief/support/planted.ts"
import { seeded } from "../../test/brief/support/random.ts"
import { bin, scratchUser } from "../../test/support/scratch.ts"
import { bareNode, command, median, memoryOf, ms, race, report, timed } from "../support.ts"

const parseEachLine = `require("node:readline")
  .createInterface({ input: require("node:fs").createReadStream(process.argv[1]) })
  .on("line", (line) => JSON.parse(line))`

const acpmux = (user, ...args) => command([process.execPath, bin, ...args], { env: user.env, cwd: user.project })

async function withUser(measure) {
  const user = scratchUser()
  try {
    await measure(user)
  } finally {
    await user.dispose()
  }
}

/** Each run has a daemon that has just started, and a chat that it has never seen. */
const continueLarge = (format, megabytes, runs) =>
  withUser(async (user) => {
    const { id, path, faultsIn } = plantChat({
      format,
      bytes: megabytes * 1e6,
      seed: 77,
      home: user.home,
      cwd: user.project,
    })
    const [ours, bare, peaks] = [[], [], []]
    for (let run = 0; run <= runs; run++) {
      await user.ok(["ls"])
      let handoff
      const time = await timed(async () => (handoff = await user.json(["continue", "--to", "beta"])))
      peaks.push(memoryOf(await user.daemonPid(), "VmHWM"))
      if (faultsIn(handoff.capsule.text).length > 0) throw new Error(faultsIn(handoff.capsule.text).join("\n"))
      await user.ok(["continue", "--handoff", handoff.handoffId, "--discard"])
      await user.ok(["rm", id, handoff.target.sessionId])
      await user.ok(["daemon", "stop"])
      // The first run fills the code caches.
      if (run === 0) continue
      ours.push(time)
      bare.push(await timed(() => command([process.execPath, "-e", parseEachLine, path], { env: user.env })))
    }
    unlinkSync(path)
    const name = `${megabytes} MB of ${format}`
    const ratio = median(ours) / median(bare)
    const figure = `${ms(median(ours))}, ${ratio.toFixed(2)}x parsing each line (${ms(median(bare))})`
    report(`\`continue\`, ${name}`, figure, "0.9x", ratio <= 0.9)
    report(`Daemon's peak, ${name}`, `${Math.round(Math.max(...peaks))} MiB`, "150 MiB", Math.max(...peaks) < 150)
  })

const listMany = (count) =>
  withUser(async (user) => {
    const random = seeded(1)
    for (let index = 0; index < count; index++) {
      const chat = { id: random.uuid(), cwd: join(user.home, `project${index % 25}`), random }
      const write = formats[index % 2 === 0 ? "Claude Code" : "Codex"](chat)
      const path = join(user.home, write.path.replace("/03/01/", `/03/${10 + (index % 20)}/`))
      mkdirSync(dirname(path), { recursive: true })
      const prompt = `Find out why job ${index} is slow on the staging cluster, and propose a fix`
      writeFileSync(
        path,
        jsonLines([...write.open(), ...write.prompt(prompt), ...write.reply("Looking. ".repeat(4000))]),
      )
    }
    await user.ok(["ls"])
    const cold = await timed(() => acpmux(user, "ls", "--all"))
    if ((await user.json(["ls", "--all"])).outside.length !== count) throw new Error("some chats were not listed")
    const [warm, bare] = await race([() => acpmux(user, "ls", "--all"), () => bareNode(user.env)], {
      runs: 15,
      warmUp: 3,
    })
    const figure = `${ms(warm)}, ${(warm / bare).toFixed(1)}x \`node -e 0\`; the first time, ${ms(cold)}`
    report(`\`ls --all\`, ${count} outside chats`, figure, ...(count === 1000 ? ["4x", warm <= 4 * bare] : []))
  })

const prepareLong = () =>
  withUser(async (user) => {
    await user.ok(["run", "--name", "short", "-a", "alpha", "!chunks 1000 20"])
    await user.ok(["run", "--name", "long", "-a", "alpha", "!chunks 100000 20"])
    for (let turn = 1; turn < 10; turn++) acpmux(user, "send", "long", "!chunks 100000 20")
    // A person takes a moment between the end of a turn and the handoff.
    await sleep(4000)
    const prepare = (name) => (run) =>
      acpmux(user, "continue", name, "--to", "beta", "--key", `${name}${run}`, "--json")
    const [short, long] = await race([prepare("short"), prepare("long")], { runs: 5, warmUp: 0 })
    const figure = `${ms(long)}, ${(long / short).toFixed(1)}x a thousand events`
    report("`continue`, a log of a million events", figure, "3x", long <= 3 * short)
  })

export async function run() {
  for (const format of ["Claude Code", "Codex", "older Codex"]) await continueLarge(format, 200, 5)
  await continueLarge("Claude Code", 2000, 1)
  await listMany(1000)
  await listMany(10_000)
  await prepareLong()
}
