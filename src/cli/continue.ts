import { Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import { abbreviate, shellQuote } from "../domain/text.ts"
import { askTrust } from "./chat/askTrust.ts"
import { connectChat, type FollowingClient } from "./chat/connect.ts"
import { review } from "./handoff/review.ts"
import { type Edits, handoffSteps } from "./handoff/steps.ts"
import { describeHandoff } from "./handoff/summary.ts"
import { example } from "./support/example.ts"
import { collect, readText } from "./support/input.ts"
import { age, isInteractive, print, printJson, tell } from "./support/output.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

interface Options {
  readonly to?: string
  readonly key?: string
  readonly policy?: "same" | "narrower"
  readonly memory?: Array<string>
  readonly handoff?: string
  readonly text?: string
  readonly checkpoint?: string
  readonly attest?: true
  readonly start?: true
  readonly promptId?: string
  readonly discard?: true
  readonly json?: true
}

function misuse(session: string | undefined, options: Options): string | undefined {
  if (options.handoff !== undefined && session !== undefined) return "--handoff cannot be used with a SESSION"
  if (options.handoff === undefined && options.to === undefined) return "say where to continue: --to HARNESS"
  if (options.attest && options.checkpoint === undefined) return "--attest needs --checkpoint"
  return options.promptId !== undefined && !options.start ? "--prompt-id needs --start" : undefined
}

const newestHere = Effect.fnUntraced(function* (client: FollowingClient, exceptHarness: string, json?: true) {
  const { session, talkedAt } = yield* client.call("_acpmux/adopt_newest", { cwd: process.cwd(), exceptHarness })
  const about = abbreviate(session.title ?? "", 76)
  if (!json) yield* tell(`The newest chat here is ${session.name}, from ${age(talkedAt)} ago:\n  ${about}\n`)
  return session
})

const ofChat = Effect.fnUntraced(function* (
  client: FollowingClient,
  session: string | undefined,
  harness: string,
  options: Options,
  edits: Edits,
) {
  const steps = handoffSteps(client)
  const { key, policy, memory: memoryRefs, json } = options
  const source = yield* session === undefined
    ? newestHere(client, harness, json)
    : client.call("_acpmux/adopt", { sessionId: session })
  if (!json && !source.remoteOrigin) yield* askTrust(client, source.cwd)
  const { sessionId } = source
  const handoffKey = key ?? `${sessionId}:${harness}`
  const { checkpoint } = edits
  const request = { sessionId, harness, handoffKey, renew: key === undefined, policy, memoryRefs, checkpoint }
  let handoff = yield* steps.call("_acpmux/handoff_prepare", request)
  // A repeat gives the stored record, whatever else was asked.
  const wanted = { ...edits, memoryRefs }
  if (handoff.state === "draft" && Object.values(wanted).some((edit) => edit !== undefined))
    handoff = yield* steps.draft(handoff, wanted)

  const starting = { promptId: options.promptId, json, evenOutsideGit: true }
  if (!json) yield* print(describeHandoff(handoff))
  if (options.start) return yield* steps.start(handoff, starting)
  if (json) return yield* printJson(handoff)
  if (handoff.state === "discarded") return yield* tell("To prepare another, use a new --key or none.")
  if (handoff.state === "started") return yield* tell(`Follow it: acpmux attach ${handoff.target.name}`)
  if (isInteractive() && process.stdout.isTTY) return yield* review(steps, handoff, starting)
  const again = [source.name, "--to", harness, ...(key ? ["--key", key] : []), ...(policy ? ["--policy", policy] : [])]
  yield* tell(
    `Read it:  acpmux continue --handoff ${handoff.handoffId}\nStart it: acpmux continue ${again.map(shellQuote).join(" ")} --start`,
  )
})

const ofHandoff = Effect.fnUntraced(function* (
  client: FollowingClient,
  handoffId: string,
  options: Options,
  edits: Edits,
) {
  const steps = handoffSteps(client)
  const { json, promptId } = options
  if (options.discard) return yield* steps.discard(handoffId, json)
  const found = yield* steps.call("_acpmux/handoff_get", { handoffId })
  if (found === null) return yield* usageError("there is no handoff with that id")
  if (options.start) return yield* steps.start(found, { ...edits, promptId, json, evenOutsideGit: false })
  const isEdit = edits.text !== undefined || edits.checkpoint !== undefined
  const handoff = isEdit ? yield* steps.draft(found, edits) : found
  yield* json ? printJson(handoff) : print(describeHandoff(handoff) + (isEdit ? "" : `\n\n${handoff.capsule.text}`))
})

const proceed = Effect.fnUntraced(function* (session: string | undefined, options: Options) {
  const problem = misuse(session, options)
  if (problem !== undefined) return yield* usageError(`${problem}. See: acpmux continue --help`)
  const edits: Edits = {
    text: options.text === undefined ? undefined : yield* readText(options.text),
    checkpoint:
      options.checkpoint === undefined ? undefined : { ref: options.checkpoint, attest: options.attest === true },
  }
  const client = yield* connectChat
  yield* options.handoff === undefined
    ? ofChat(client, session, options.to ?? "", options, edits)
    : ofHandoff(client, options.handoff, options, edits)
})

export const define: Define = (command) =>
  command
    .argument("[session]", "default: this folder's newest chat on another agent")
    .option("--to <harness>", "the agent to continue on")
    .option("--start", "send the capsule without asking")
    .addOption(new Option("--policy <policy>", "compared with the source's").choices(["same", "narrower"] as const))
    .option("--memory <ref>", "name a note for the agent to read", collect)
    .option("--key <key>", "a repeat with this key gives the same handoff")
    .addOption(
      new Option("--handoff <id>", "show, edit, start or discard this one").conflicts([
        "to",
        "memory",
        "policy",
        "key",
      ]),
    )
    .option("--text <file>", "replace the capsule; - reads stdin")
    .option("--checkpoint <ref>", "use this ref instead of taking a snapshot")
    .option("--attest", "confirm that the ref holds your work")
    .option("--prompt-id <id>", "the id under which the capsule is sent once")
    .addOption(new Option("--discard", "undo it").conflicts(["to", "start", "text", "checkpoint"]))
    .option("--json", "print the method's result")
    .addHelpText("after", example("acpmux continue --to codex", "acpmux continue fix --to claude --start"))
    .action((session, options) => runVerb(proceed(session, options)))
