import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { dig, digText, parseJson } from "../../domain/json.ts"
import { ensure, scripted, type Story } from "./stage.ts"

const task = "Add a --retry flag, off by default."

export const story: Story = {
  title: "Continue a chat on another agent",
  play: Effect.fnUntraced(function* ({ machine, narrate }) {
    const { acpmux, git } = yield* machine("laptop", { harnesses: { alpha: scripted("alpha", "--quota=2") } })
    const hidden = (...args: Array<string>) => acpmux(args, { isHidden: true })
    yield* git("init", "--quiet")
    yield* git("commit", "--quiet", "--allow-empty", "--message=Start")

    yield* narrate("A chat on the agent alpha runs into a usage limit.")
    yield* acpmux(["run", "-a", "alpha", "--name", "fix", task])
    yield* hidden("set", "fix", "--policy", "approve-edits")
    yield* hidden("send", "fix", "!plan x Parse the flag; > Retry the request; Test it\n!write retry.js // to do")
    yield* acpmux(["send", "fix", "Now write the test."], { isRefused: true })

    yield* narrate("One command hands the task, the plan and the work to beta.")
    const start = ["continue", "fix", "--to", "beta", "--start"]
    yield* acpmux(start)

    yield* narrate("The daemon is killed, and the same command is run again.")
    const status = Either.getOrUndefined(parseJson(yield* hidden("daemon", "status", "--json")))
    yield* Effect.sync(() => process.kill(Number(dig(status, "pid")), "SIGKILL"))
    yield* acpmux(start)

    const receipt = Either.getOrUndefined(parseJson(yield* hidden(...start, "--json")))
    const log = yield* hidden("log", digText(receipt, "targetSessionId") ?? "", "--json", "--kinds", "user_message")
    const prompts = log.trim().split("\n")
    yield* ensure(prompts.length === 1 && log.includes(task), "beta would be given the task exactly once")
    yield* narrate("beta's log holds one prompt, with the task in it.")
  }),
}
