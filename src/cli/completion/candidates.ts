// What can come next on a command line, read from the verbs' own definitions.
import type { Argument, CommandUnknownOpts, Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import { policies } from "../../domain/policy.ts"
import { runningClient } from "../support/daemon.ts"

const knownAgents = Effect.map(
  Effect.promise(() => import("../../harness/registry.ts")),
  ({ harnesses }) => harnesses.map(({ family }) => family),
)

/** Pressing Tab starts no daemon. */
const valuesOf = Effect.fnUntraced(
  function* (slot: Argument | Option | undefined) {
    if (slot?.argChoices !== undefined) return slot.argChoices
    const kind = slot !== undefined && "flags" in slot ? /<(\w+)/.exec(slot.flags)?.[1] : slot?.name()
    if (kind === "policy") return policies
    if (kind !== "session" && kind !== "harness") return []
    const daemon = yield* runningClient
    if (daemon === undefined) return kind === "harness" ? yield* knownAgents : []
    if (kind === "harness") return Object.keys((yield* daemon.call("_acpmux/harnesses", {})).harnesses)
    return (yield* daemon.call("_acpmux/sessions", {})).sessions.map(({ name }) => name)
  },
  Effect.orElseSucceed((): ReadonlyArray<string> => []),
)

/** The last word is the one being typed. */
export const candidates = Effect.fnUntraced(function* (program: CommandUnknownOpts, words: ReadonlyArray<string>) {
  const typed = words.at(-1) ?? ""
  let command = program
  let awaitingValue: Option | undefined
  let given = 0
  for (const word of words.slice(0, -1)) {
    const subcommand = command.commands.find((each) => each.name() === word)
    if (awaitingValue !== undefined) awaitingValue = undefined
    else if (subcommand !== undefined) command = subcommand
    else if (!word.startsWith("-")) given++
    else awaitingValue = command.options.find(({ long, short, required }) => required && [long, short].includes(word))
  }

  const help = command.createHelp()
  const last = command.registeredArguments.at(-1)
  const argument = command.registeredArguments[given] ?? (last?.variadic ? last : undefined)
  const names =
    awaitingValue === undefined && typed.startsWith("-")
      ? help.visibleOptions(command).flatMap(({ long }) => long ?? [])
      : awaitingValue === undefined && command.commands.length > 0
        ? help.visibleCommands(command).map((each) => each.name())
        : yield* valuesOf(awaitingValue ?? argument)
  // A shell puts a candidate on the command line as it is.
  return names.filter((name) => name.startsWith(typed) && /^[\w.-]+$/.test(name))
})
