// Whole commands beside acpx, on the same Node and the same scripted agent.
import { execFileSync } from "node:child_process"
import { bin, scratchUser, scripted } from "../../test/support/scratch.ts"
import { toolBin } from "../../test/system/tools.mjs"
import { command, ms, race, report } from "../support.ts"

const stream = "!chunks 100000 40"

export async function run() {
  execFileSync(process.execPath, ["test/system/install.mjs"], { stdio: ["ignore", 2, 2] })
  const user = scratchUser()
  const options = { env: user.env, cwd: user.project }
  const ours = (...args) => command([process.execPath, bin, ...args], options)
  const theirs = (...args) =>
    command([process.execPath, toolBin("acpx"), "--agent", scripted("alpha").argv.join(" "), ...args], options)

  async function compare(name, goal, actions, settings) {
    const [us, them] = await race(actions, settings)
    report(name, `${ms(us)}; acpx ${ms(them)}: ${(them / us).toFixed(1)}x faster`, `${goal}x`, them / us >= goal)
  }

  try {
    ours("run", "--name", "chat", "hello")
    theirs("sessions", "new")
    await compare("List chats", 3, [() => ours("ls"), () => theirs("sessions", "list", "--local")])
    await compare("Prompt a running chat", 10, [() => ours("send", "chat", "hello"), () => theirs("prompt", "hello")])
    await compare("New chat and first reply", 3, [() => ours("run", "hello"), () => theirs("exec", "hello")])
    const unsaved = [() => ours("run", stream), () => theirs("exec", stream)]
    await compare("100,000 chunks, saved, beside `acpx exec`", 2, unsaved, { runs: 5 })
    const saved = [() => ours("send", "chat", stream), () => theirs("prompt", stream)]
    await compare("100,000 chunks, saved by both", 30, saved, { runs: 3, warmUp: 0 })
  } finally {
    theirs("sessions", "close")
    await user.dispose()
  }
}
