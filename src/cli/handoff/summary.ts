import { unpack } from "../../domain/brief/markup.ts"
import type { Handoff } from "../../domain/handoff.ts"
import { abbreviate, grouped, plural } from "../../domain/text.ts"
import { oneLine, tilde } from "../support/output.ts"
import { wrapAt } from "../support/wrap.ts"

const row = (label: string, value: string): string => `  ${label.padEnd(12)}${wrapAt(14, oneLine(value))}`

/** What the person needs to see before a capsule goes to another vendor. */
export function describeHandoff({ handoffId, state, revision, source, target, capsule }: Handoff): string {
  const covered = (item: string): string =>
    target.coverage.find((entry) => entry.item === item && entry.status !== "omitted")?.detail ?? ""
  const secrets = Object.entries(capsule.redactions).map(([kind, count]) => (count === 1 ? kind : `${kind} ×${count}`))
  const { task = "", queued = [] } = unpack(capsule.text) ?? {}
  const rows = {
    from: `${source.name} on ${source.harness}, in ${tilde(source.cwd)}`,
    to: `${target.name} on ${target.harness}`,
    task: abbreviate(
      task.replace(/^<asked>(.*)<\/asked>/, (_, asked: string) => `(${asked.slice(-70)})`),
      120,
    ),
    queued: queued.length === 0 ? "" : plural(queued.length, "prompt"),
    capsule: `${grouped(Buffer.byteLength(capsule.text))} of ${grouped(capsule.maxBytes)} bytes`,
    transcript: covered("transcript") || "empty",
    plan: covered("plan"),
    files: covered("files"),
    output: covered("tool_output"),
    redacted: secrets.join(", ") || "nothing",
    policy: target.enforcement.policy,
    mode: target.enforcement.detail?.replace(/^mode /, "") ?? "",
    memory: capsule.memoryRefs.join(", "),
    checkpoint: capsule.checkpoint?.ref ?? "",
  }
  const lines = Object.entries(rows).flatMap(([label, value]) => (value === "" ? [] : row(label, value)))
  return [`Handoff ${handoffId} (${state}, revision ${revision})`, ...lines].join("\n")
}
