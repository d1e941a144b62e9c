// What a capsule holds of its chat, in the items and statuses of the wire contract.
import type { Coverage } from "../handoff.ts"
import { plural } from "../text.ts"
import type { Digest } from "./digest.ts"
import type { Tag } from "./markup.ts"
import type { Written } from "./sections.ts"

type Entry = Omit<Coverage[number], "item">

interface TranscriptCut {
  readonly shown: number
  readonly omitted: number
  readonly context: { readonly truncated: boolean }
}

const entry = (status: Entry["status"], detail: string | null = null): Entry => ({ status, detail })

function transcript({ shown, omitted, context }: TranscriptCut): Entry {
  if (shown === 0) return entry("omitted")
  if (!context.truncated) return entry("included", plural(shown, "message"))
  const kept = omitted === 0 ? "the end of its one message" : `the last ${shown} of ${shown + omitted} messages`
  return entry("summarized", `${kept}, after a pinned brief`)
}

export function coverageOf(digest: Digest, written: ReadonlyMap<Tag, Written>, cut: TranscriptCut): Coverage {
  const shown = (tag: Tag): number => written.get(tag)?.shown ?? 0
  const isWhole = (tag: Tag): boolean => written.get(tag)?.isWhole ?? true
  const failures = shown("still-failing")
  const steps = digest.plan?.length ?? 0
  const plans = [steps > 0 && plural(steps, "step"), digest.proposal !== undefined && "a written plan"].filter(Boolean)
  const files = shown("files-changed")
  return [
    { item: "transcript", ...transcript(cut) },
    {
      item: "tool_output",
      ...(failures === 0 ? entry("omitted") : entry("summarized", `the end of ${plural(failures, "failing command")}`)),
    },
    {
      item: "plan",
      ...(plans.length === 0
        ? entry("unavailable")
        : entry(isWhole("plan-steps") && isWhole("written-plan") ? "included" : "summarized", plans.join(" and "))),
    },
    // Never `included`: the target gets their names, and reads them in the folder.
    {
      item: "files",
      ...(files === 0 ? entry("omitted") : entry("summarized", `${plural(files, "changed file")}, by name`)),
    },
    { item: "model", ...(digest.model === undefined ? entry("unavailable") : entry("omitted", digest.model)) },
  ]
}
