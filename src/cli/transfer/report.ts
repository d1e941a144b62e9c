// What a move did, or would do.
import type * as Effect from "effect/Effect"
import { plural, shellQuote } from "../../domain/text.ts"
import { listed, type Pack, type Work } from "../../domain/work.ts"
import type { Outcome } from "../../layers/mover/move.ts"
import { printJson, printProse } from "../support/output.ts"
import { wrapAt } from "../support/wrap.ts"
import { droppedText } from "./dropped.ts"
import { sizeText } from "./progress.ts"

export interface Destination {
  /** As the person knows it: a host, a socket, or "this machine". */
  readonly label: string
  /** The command that runs acpmux there with these words. */
  readonly command: (words: string) => string
}

const guardWords = {
  peer: "peer (keeps its policy; brings no hooks, MCP servers or environment)",
  web: "web (asks first; brings no hooks, MCP servers or environment)",
}

const totalOf = (files: ReadonlyArray<{ readonly size: number }>): number =>
  files.reduce((sum, { size }) => sum + size, 0)

const workFacts = ({ branch, head, counts, changes }: Work, { commits, size }: Pack) => ({
  branch,
  head,
  commits,
  ...counts,
  bytes: size,
  changes,
})

function factsOf(outcome: Outcome & { readonly result: "moved" | "planned" }) {
  const { outline, placement } = outcome
  const moved = outcome.result === "moved" ? outcome : undefined
  const { manifest } = moved?.cargo ?? outline.plan
  const git =
    outcome.result === "moved"
      ? outcome.cargo.git
      : outline.work && outcome.pack && { work: outline.work, pack: outcome.pack }
  const arrival = moved?.receipt.chat.arrival
  return {
    name: moved?.receipt.chat.name ?? outcome.chat.name,
    cwd: placement.cwd,
    guard: placement.guard,
    chatBytes: totalOf(manifest.files),
    resumedBytes: moved?.resumedBytes ?? 0,
    continues: manifest.continues,
    work: git && workFacts(git.work, git.pack),
    recoveryRef: moved?.receipt.files?.recoveryRef ?? null,
    changedConfig: moved?.receipt.files?.steering ?? [],
    dropped: arrival?.dropped ?? {},
    notes: [
      ...new Set([
        ...manifest.notes,
        ...outline.notes,
        ...(git?.work.leftOut ?? []),
        ...placement.notes,
        ...(arrival?.notes ?? []),
      ]),
    ],
  }
}

type Facts = ReturnType<typeof factsOf>

function workLine({ branch, head, commits, staged, unstaged, untracked, bytes }: NonNullable<Facts["work"]>): string {
  const position = branch === null ? `detached at ${head?.slice(0, 12)}` : `branch ${branch}`
  return `${position}, ${plural(commits, "commit")}, ${staged} staged, ${unstaged} unstaged, ${untracked} untracked (${sizeText(bytes)})`
}

function describe(facts: Facts, isDryRun: boolean, { label }: Destination): Array<string> {
  const { name, cwd, guard, work, changedConfig, resumedBytes } = facts
  const rows = {
    Folder: cwd,
    Guard: guard === null ? "none" : guardWords[guard.control],
    Chat: sizeText(facts.chatBytes) + (facts.continues ? "; its turn is stopped here and taken up there" : ""),
    Work: work && workLine(work),
    Resumed: resumedBytes > 0 && `${sizeText(resumedBytes)} had arrived before`,
    Dropped: droppedText(facts.dropped),
    Backup: facts.recoveryRef,
  }
  const changes = isDryRun && work ? listed(work.changes, 200).replaceAll("\n", "\n         ") : ""
  const row = (key: string, value: string): string =>
    `  ${key.padEnd(8)} ${wrapAt(11, value)}${key === "Work" ? changes : ""}`
  return [
    `${isDryRun ? "Would move" : "Moved"} ${name} to ${label}.`,
    ...Object.entries(rows).flatMap(([key, value]) => (value ? [row(key, value)] : [])),
    ...(changedConfig.length > 0
      ? [`Agents, editors or git obey these files, and they arrived changed:${listed(changedConfig, Infinity)}`]
      : []),
    ...facts.notes,
  ]
}

export function report(outcome: Outcome, destination: Destination, asJson: boolean): Effect.Effect<void> {
  const { result, chat } = outcome
  const facts = outcome.result === "moved" || outcome.result === "planned" ? factsOf(outcome) : undefined
  // Without a receipt the name is not known: it changes where it is taken.
  const key = facts === undefined || facts.name.startsWith("-") ? chat.sessionId : facts.name
  const attach = result === "moved" || result === "landed" ? destination.command(`attach ${shellQuote(key)}`) : null
  if (asJson) return printJson({ result, sessionId: chat.sessionId, name: chat.name, ...facts, attach })

  const plain =
    result === "landed"
      ? `${chat.name} has landed on ${destination.label}.`
      : `${chat.name} stays where it was, and is live.`
  const closing =
    "placement" in outcome && outcome.placement.isGuest
      ? `Its owner there attaches with: acpmux attach ${shellQuote(key)}`
      : `Attach with: ${attach}`
  const lines = facts === undefined ? [plain] : describe(facts, result === "planned", destination)
  return printProse([...lines, ...(attach === null ? [] : [closing])].join("\n"))
}
