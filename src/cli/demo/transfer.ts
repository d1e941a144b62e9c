import { writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { shellQuote } from "../../domain/text.ts"
import { ensure, type Machine, type Story } from "./stage.ts"

const words = (list: ReadonlyArray<string>): string => list.map(shellQuote).join(" ")

const install = ({ programs }: Machine, name: string, script: string): Effect.Effect<void> =>
  Effect.promise(() => writeFile(join(programs, name), `#!/bin/sh\n${script}\n`, { mode: 0o700 }))

/** The demo needs no sshd: this `ssh` runs its last argument as the other user. */
const linkBySsh = Effect.fnUntraced(function* (from: Machine, to: Machine) {
  const env = Object.entries(to.home.env).map(([name, value]) => `${name}=${value}`)
  yield* install(to, "acpmux", `exec ${words(to.home.selfArgv)} "$@"`)
  yield* install(from, "ssh", `for command; do :; done\nexec env -i ${words(env)} sh -c "cd && $command"`)
})

const workOf = ({ git }: Machine) =>
  Effect.map(Effect.all([git("status", "--short"), git("diff", "--cached"), git("diff")]), (parts) => parts.join(""))

export const story: Story = {
  title: "Move a chat to another machine, and back",
  play: Effect.fnUntraced(function* ({ machine, narrate }) {
    const [laptop, vm] = [yield* machine("laptop"), yield* machine("vm")]
    yield* linkBySsh(laptop, vm)
    const start = ["run", "-a", "alpha", "--name", "fix", "--policy", "approve-all"]
    yield* laptop.git("init", "--quiet", "--initial-branch=main")
    yield* laptop.acpmux([...start, "!write retry.js // to do\n!write notes.md Back off."], { isHidden: true })
    yield* laptop.git("add", "retry.js")

    yield* narrate("The chat fix goes to a VM with its uncommitted work. A script stands in for ssh.")
    yield* laptop.acpmux(["transfer", "fix", "--to", "vm"])
    yield* ensure((yield* workOf(vm)) === (yield* workOf(laptop)), "the VM would have the same work")
    yield* vm.acpmux(["send", "fix", "!write retry.js // done"])

    yield* narrate("It approves its own tools there, so the laptop does not take it back.")
    const refusal = yield* laptop.acpmux(["transfer", "fix", "--from", "vm"], { isRefused: true })
    yield* ensure(refusal.includes("--policy ask"), "its policy would be the reason")
    yield* vm.acpmux(["set", "fix", "--policy", "ask"])
    yield* laptop.acpmux(["transfer", "fix", "--from", "vm"])
    const work = yield* workOf(laptop)
    yield* ensure(work === (yield* workOf(vm)) && work.includes("+// done"), "the VM's edit would come back")
    yield* narrate("git status and both diffs matched at each hop.")
  }),
}
