import type { Handoff } from "../../domain/handoff.ts"
import { plural } from "../../domain/text.ts"
import { oneLine, tilde } from "../support/output.ts"

/** What the person needs to see before a capsule goes to another vendor. */
export function describeHandoff({ handoffId, state, revision, source, target, capsule }: Handoff): string {
  const withStatus = (status: string): string =>
    target.coverage
      .filter((entry) => entry.status === status && entry.item !== "memory" && entry.item !== "checkpoint")
      .map(({ item }) => item.replace("_", " "))
      .join(", ")
  const secrets = Object.entries(capsule.redactions)
  const total = secrets.reduce((sum, [, count]) => sum + count, 0)
  const rows = {
    from: `${source.name} on ${source.harness}, in ${tilde(source.cwd)}`,
    to: `${target.name} on ${target.harness}`,
    capsule: `${Buffer.byteLength(capsule.text).toLocaleString("en")} of ${capsule.maxBytes.toLocaleString("en")} bytes`,
    included: withStatus("included"),
    shortened: withStatus("summarized"),
    "left out": withStatus("omitted"),
    redacted:
      total === 0
        ? "nothing"
        : `${plural(total, "secret")} (${secrets.map(([kind, count]) => `${count} ${kind}`).join(", ")})`,
    policy: target.enforcement.policy,
    mode: target.enforcement.detail?.replace(/^mode /, "") ?? "",
    memory: capsule.memoryRefs.join(", "),
    checkpoint: capsule.checkpoint?.ref ?? "",
  }
  const lines = Object.entries(rows).flatMap(([label, text]) =>
    text === "" ? [] : `  ${label.padEnd(11)}${oneLine(text)}`,
  )
  return [`Handoff ${handoffId} (${state}, revision ${revision})`, ...lines].join("\n")
}
