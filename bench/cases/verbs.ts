// Each quick verb as a whole command, as a multiple of `node -e 0`.
import { bin, eventually } from "../../test/support/scratch.ts"
import { sizes, userWithChats } from "../chats.ts"
import { bareNode, command, idleMemoryOf, median, memoryOf, ms, report, timed } from "../support.ts"

const asking = async (user) => {
  await user.ok(["send", "main", "--no-wait", "!ask edit Write"])
  await eventually(async () => (await user.json(["show", "main"])).pending.length)
}
const spare = async (user) => {
  await user.run(["rm", "spare"])
  await user.ok(["run", "--name", "spare"])
}

/** Each command, and what has to be done before each run of it. */
const verbs = [
  ["--help"],
  ["run --help"],
  ["ls"],
  ["ls --all --json"],
  ["show main"],
  ["attach main"],
  ["log main"],
  ["transcript main"],
  ["send main hello"],
  ["set main --policy ask"],
  ["queue main"],
  ["cancel main"],
  ["allow main", asking],
  ["deny main", asking],
  ["close spare", spare],
  ["rm spare", spare],
  ["continue main --to beta"],
  ["trust"],
  ["claim main"],
  ["host status"],
  ["host consent revoke"],
  ["daemon status"],
  ["completion --complete -- send m"],
]

async function ratioOf(user, line, prepare) {
  const times = [[], []]
  for (let run = 0; run < 10; run++) {
    await prepare?.(user)
    times[0].push(
      await timed(() => command([process.execPath, bin, ...line.split(" ")], { env: user.env, cwd: user.project })),
    )
    times[1].push(await timed(() => bareNode(user.env)))
  }
  // The first run writes the code cache.
  const [verb, node] = times.map((each) => median(each.slice(1)))
  return { verb, ratio: verb / node }
}

export async function run() {
  const results = verbs.map(() => [])
  for (const size of sizes) {
    const user = await userWithChats(size)
    try {
      for (const [index, [line, prepare]] of verbs.entries()) results[index].push(await ratioOf(user, line, prepare))
      if (size !== sizes[0]) continue
      await user.ok(["daemon", "stop"])
      await user.ok(["ls"])
      const pid = await user.daemonPid()
      const fresh = memoryOf(pid)
      const idle = await idleMemoryOf(pid)
      report(
        "Daemon, idle for 30 s",
        `${Math.round(idle)} MiB (${Math.round(fresh)} MiB just after its start)`,
        "70 MiB",
        idle <= 70,
      )
    } finally {
      await user.dispose()
    }
  }
  for (const [index, [line]] of verbs.entries()) {
    const figures = results[index].map(
      ({ verb, ratio }, size) => `${sizes[size].label} ${ms(verb)} (${ratio.toFixed(1)}x)`,
    )
    report(
      `\`${line}\``,
      figures.join("; "),
      "2.5x",
      results[index].every(({ ratio }) => ratio <= 2.5),
    )
  }
}
