import * as Effect from "effect/Effect"
import { type Policy, restrictions } from "../domain/policy.ts"
import { connectChat } from "./chat/connect.ts"
import { collect } from "./support/input.ts"
import { printJson, tell } from "./support/output.ts"
import { example } from "./support/example.ts"
import { policyOption, sessionArgument } from "./support/options.ts"
import { rulesText } from "./support/rules.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

interface Options {
  readonly name?: string
  readonly policy?: string
  readonly mode?: string
  readonly model?: string
  readonly effort?: string
  readonly allow?: Array<string>
  readonly ask?: Array<string>
  readonly deny?: Array<string>
  readonly clearAllow?: true
  readonly clearRules?: true
  readonly tag?: Array<string>
  readonly json?: true
}

const set = Effect.fnUntraced(function* (key: string, { json, ...options }: Options) {
  if (Object.keys(options).length === 0) return yield* usageError("say what to set. See: acpmux set --help")
  const { name, policy, mode, model, effort, allow, ask, deny, clearAllow, clearRules, tag } = options
  const { call } = yield* connectChat
  const { sessionId, rulesJson } = yield* call("_acpmux/info", { sessionId: key })

  // Rules first: if a later step fails, a wider policy is never left without the denials that came with it.
  if (allow || ask || deny || clearAllow || clearRules) {
    const kept = clearRules ? undefined : clearAllow ? restrictions(rulesJson ?? undefined) : rulesJson
    const plus = (old: ReadonlyArray<string> = [], added: ReadonlyArray<string> = []) =>
      old.length + added.length === 0 ? undefined : [...new Set([...old, ...added])]
    const lists = {
      autoApprove: plus(kept?.autoApprove, allow),
      ask: plus(kept?.ask, ask),
      autoDeny: plus(kept?.autoDeny, deny),
    }
    yield* call("_acpmux/set_rules", { sessionId, rules: kept || allow || ask || deny ? { ...kept, ...lists } : null })
  }
  if (policy !== undefined) yield* call("_acpmux/set_policy", { sessionId, policy: policy as Policy })
  for (const [configId, value] of Object.entries({ model, effort, mode })) {
    if (value !== undefined) yield* call("session/set_config_option", { sessionId, configId, value })
  }
  if (tag !== undefined) {
    const pairs = tag.map((pair) => [pair.split("=", 1)[0] ?? "", pair.split("=").slice(1).join("=")] as const)
    const remove = pairs.filter(([, value]) => value === "").map(([each]) => each)
    yield* call("_acpmux/tag", {
      sessionId,
      set: Object.fromEntries(pairs.filter(([, value]) => value !== "")),
      remove,
    })
  }
  if (name !== undefined) yield* call("_acpmux/rename", { sessionId, newName: name })

  const chat = yield* call("_acpmux/info", { sessionId })
  const { enforcement, rulesJson: rules } = chat
  const facts = [
    `policy ${enforcement.policy}`,
    rules && `rules (${rulesText(rules)})`,
    chat.model && `model ${chat.model}`,
    enforcement.detail,
  ]
  yield* json ? printJson(chat) : tell(`${chat.name}: ${facts.filter(Boolean).join(", ")}`)
})

export const define: Define = (command) =>
  command
    .addArgument(sessionArgument())
    .option("--name <name>", "rename it")
    .addOption(policyOption())
    .option("--allow <rule>", "approve matching tool calls without asking", collect)
    .option("--ask <rule>", "ask about matching tool calls", collect)
    .option("--deny <rule>", "deny matching tool calls", collect)
    .option("--clear-allow", "drop the rules that approve, and keep the rest")
    .option("--clear-rules", "drop the rules that it has")
    .option("--mode <mode>", "the agent's own mode")
    .option("--model <model>", "the agent's model")
    .option("--effort <level>", "the agent's reasoning effort")
    .option("--tag <key=value>", "set a tag; an empty value removes it", collect)
    .option("--json", "print the chat as JSON")
    .addHelpText("after", example('acpmux set fix --policy approve-edits --deny "git push"'))
    .action((session, options) => runVerb(set(session, options)))
