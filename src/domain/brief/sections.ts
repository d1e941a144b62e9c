// The pinned sections of a brief. Each can be written at any size, and says what it had to leave out.
import { plural } from "../text.ts"
import type { Digest, Run, Said } from "./digest.ts"
import { beginning, byteLength, ending, gist, within } from "./excerpt.ts"
import { gistLength } from "./instructions.ts"
import { inline, stepLine, type Tag } from "./markup.ts"

export interface Written {
  readonly body: string
  /** How many of its items it shows. */
  readonly shown: number
  readonly isWhole: boolean
}

export interface Section {
  readonly tag: Tag
  /** The bytes that it gets however much the others want, and the most that it may have. */
  readonly share: number
  readonly most: number
  readonly write: (bytes: number) => Written
}

/** What is true of the chat now, beside its history. */
export interface Present {
  readonly queued: ReadonlyArray<string>
  readonly git: ReadonlyArray<string>
}

const oneLine = (text: string): string => text.replace(/\n\s*/g, " ⏎ ")

const prose =
  (text = "") =>
  (bytes: number): Written => {
    const body = within(bytes, text, gist)
    return { body, shown: body === "" ? 0 : 1, isWhole: body === text }
  }

/** As many lines as fit, taken in order, and a count of the rest. */
const list =
  (lines: ReadonlyArray<string>, arrange: (kept: Array<string>) => Array<string> = (kept) => kept) =>
  (bytes: number): Written => {
    const whole = arrange([...lines]).join("\n")
    if (byteLength(whole) <= bytes) return { body: whole, shown: lines.length, isWhole: true }
    let room = bytes - 24
    const kept = lines.filter((line) => (room -= byteLength(line) + 1) >= 0)
    const body = [...arrange(kept), `(and ${lines.length - kept.length} more)`].join("\n")
    return { body, shown: kept.length, isWhole: false }
  }

const saidLine = ({ asked }: Pick<Said, "asked">, text: string): string =>
  (asked === undefined ? "" : inline("asked", oneLine(asked))) + inline("said", text)

/** The best ones in short, then as many of those in full as there is room for. They are shown in the chat's order. */
const instructions = (ranked: ReadonlyArray<Said>) => {
  const items = ranked.map((said) => ({
    back: said.back,
    short: saidLine(said, gist(said.text, gistLength)),
    full: saidLine(said, said.text),
  }))
  return (bytes: number): Written => {
    let room = bytes + 1
    const takes = (size: number): boolean => size <= room && (room -= size) >= 0
    const kept = items
      .filter(({ short }) => takes(byteLength(short) + 1))
      .map(({ back, short, full }) => ({
        back,
        full,
        line: takes(byteLength(full) - byteLength(short)) ? full : short,
      }))
      .sort((a, b) => b.back - a.back)
    const isWhole = kept.length === items.length && kept.every(({ line, full }) => line === full)
    return { body: kept.map(({ line }) => line).join("\n"), shown: kept.length, isWhole }
  }
}

/** Items that split the room evenly. */
const evenly =
  <A>(items: ReadonlyArray<A>, write: (item: A, bytes: number) => string) =>
  (bytes: number): Written => {
    const shown = items.slice(0, Math.floor(bytes / 200))
    let room = bytes
    const body = shown
      .map((item, index) => {
        const text = write(item, Math.floor(room / (shown.length - index)) - 1)
        room -= byteLength(text) + 1
        return text
      })
      .join("\n")
    return { body, shown: shown.length, isWhole: body === items.map((item) => write(item, Infinity)).join("\n") }
  }

const runLine = ({ command, outcome }: Run): string => `$ ${oneLine(command)}  # ${outcome}`

function failure(run: Run, bytes: number): string {
  const line = within(Math.floor(bytes / 2), runLine(run), beginning)
  return `${line}\n${within(bytes - byteLength(line) - 1, run.output ?? "", ending)}`
}

/** A plan that is too long loses its finished steps first, and then the ends of its lines. */
const plan = (steps: NonNullable<Digest["plan"]>) => (bytes: number) => {
  const lines = (kept: typeof steps): Array<string> => kept.map((step) => oneLine(stepLine(step)))
  const whole = list(lines(steps))(bytes)
  if (whole.isWhole) return whole
  const open = lines(steps.filter(({ status }) => status !== "completed"))
  const each = Math.max(80, Math.floor(bytes / (open.length + 1)))
  const done = `(${plural(steps.length - open.length, "completed step")} not shown)`
  const { body, shown } = list([done, ...open.map((line) => within(each, line, beginning))])(bytes)
  return { body, shown: shown - 1, isWhole: false }
}

/** In the order in which they are shown. The shares leave 6 KB for the transcript and nearly 4 KB for the lead and the frame. */
export function sectionsOf(digest: Digest, { queued, git }: Present): Array<Section> {
  const { original, latest, files, commands, failing } = digest
  const task = latest?.asked === undefined ? latest?.text : `${inline("asked", oneLine(latest.asked))}\n${latest.text}`
  const first = original?.back === latest?.back ? undefined : original?.text
  const isSince = ({ back }: Said): boolean => back < (latest?.back ?? 0)
  const all: Array<readonly [Tag, share: number, most: number, Section["write"]]> = [
    ["original-request", 7000, 56_000, prose(first)],
    ["later-instructions", 12_600, 30_000, instructions(digest.instructions.filter((said) => !isSince(said)))],
    ["earlier-summary", 8000, 32_000, prose(digest.summary)],
    ["written-plan", 3000, 12_000, prose(digest.proposal)],
    ["plan-steps", 4000, 10_000, plan(digest.plan ?? [])],
    ["files-changed", 3000, 10_000, list(files.map((path) => `- ${oneLine(path)}`))],
    ["last-commands", 2500, 4000, list(commands.map(runLine), (kept) => kept.reverse())],
    ["still-failing", 4000, 8000, evenly(failing, failure)],
    ["git-state", 1500, 4000, list(git.map(oneLine))],
    ["current-task", 7000, 56_000, prose(task)],
    ["said-since", 1000, 12_000, instructions(digest.instructions.filter(isSince))],
    ["queued-prompts", 2000, 24_000, evenly(queued, (text, bytes) => inline("said", within(bytes - 13, text, gist)))],
  ]
  return all.map(([tag, share, most, write]) => ({ tag, share, most, write }))
}
