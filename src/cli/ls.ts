import * as Effect from "effect/Effect"
import type { Summary } from "../domain/summary.ts"
import { abbreviate, plural } from "../domain/text.ts"
import { stateOf } from "./chat/describe.ts"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { age, print, printJson, printTable, tell, tilde } from "./support/output.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

function folder(cwd: string): string {
  const short = tilde(cwd)
  return process.stdout.isTTY && short.length > 24 ? `…${short.slice(-23)}` : short
}

const list = Effect.fnUntraced(function* ({ all, json, quiet }: { all?: true; json?: true; quiet?: true }) {
  const { call } = yield* daemonClient()
  const ours = Effect.gen(function* () {
    let page = yield* call("_acpmux/sessions", {})
    const found: Array<Summary> = [...page.sessions]
    while (page.nextCursor !== undefined) {
      page = yield* call("_acpmux/sessions", { cursor: page.nextCursor })
      found.push(...page.sessions)
    }
    if (page.unreadable) yield* tell(`${plural(page.unreadable, "chat")} could not be read: acpmux doctor`, "yellow")
    return found.sort((a, b) => b.updatedAt - a.updatedAt)
  })
  const theirs = all ? call("_acpmux/outside_sessions", {}) : Effect.succeed({ sessions: [] })
  const [known, { sessions: outside }] = yield* Effect.all([ours, theirs], { concurrency: 2 })
  const sessions = known.filter(({ status }) => all || status !== "closed")

  if (json) return yield* printJson({ sessions, ...(all && { outside }) })
  const names = [...sessions.map(({ name }) => name), ...outside.map(({ id }) => id)]
  if (quiet) return names.length > 0 ? yield* print(names.join("\n")) : undefined
  if (names.length === 0) {
    return yield* tell(
      `No chats. Start one: acpmux run "PROMPT"${all ? "" : "\nClosed ones, and those of claude and codex: acpmux ls --all"}`,
    )
  }
  if (sessions.length > 0) {
    const rows = sessions.map((chat) => [
      chat.name,
      chat.harness,
      stateOf(chat),
      age(chat.updatedAt),
      folder(chat.cwd),
      abbreviate(chat.title ?? "", 60),
    ])
    yield* printTable([["NAME", "AGENT", "STATE", "AGE", "FOLDER", "ABOUT"], ...rows], true)
  }
  if (outside.length === 0) return
  if (sessions.length > 0) yield* print("")
  // Any unique prefix works as SESSION. Thirteen characters tell time-ordered ids apart.
  const idOf = (id: string): string => (process.stdout.isTTY ? id.slice(0, 13) : id)
  const rows = outside.map((chat) => [
    idOf(chat.id),
    chat.family,
    age(chat.updatedAt),
    folder(chat.cwd),
    abbreviate(chat.firstPrompt, 60),
  ])
  yield* printTable([["BEGUN OUTSIDE", "AGENT", "AGE", "FOLDER", "FIRST PROMPT"], ...rows], true)
})

export const define: Define = (command) =>
  command
    .option("-a, --all", "also closed chats, and those begun in claude or codex")
    .option("-q, --quiet", "print names only")
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux ls --all"))
    .action((options) => runVerb(list(options)))
