import type { PermissionOption, PermissionRequest } from "./acp.ts"
import { digText, type JsonObject } from "./json.ts"

/** Widest first. */
export const policies = ["approve-all", "approve-edits", "approve-reads", "ask", "deny-all"] as const

export type Policy = (typeof policies)[number]

type Verdict = "approve" | "deny" | "ask"

export interface Rules {
  readonly autoApprove?: ReadonlyArray<string> | undefined
  readonly autoDeny?: ReadonlyArray<string> | undefined
  readonly ask?: ReadonlyArray<string> | undefined
  readonly default?: Verdict | undefined
}

/** All that decides a chat's permission requests. */
export interface Permit {
  readonly policy: Policy
  readonly rules: Rules | undefined
}

const reads = ["read", "search", "fetch", "think"]
const approvedKinds: Partial<Record<Policy, ReadonlyArray<string>>> = {
  "approve-reads": reads,
  "approve-edits": [...reads, "edit"],
}

function matches(entry: string, toolCall: JsonObject): boolean {
  const pattern = entry.trim().toLowerCase()
  const title = (digText(toolCall, "title") ?? "").trim().toLowerCase()
  const names = [
    title,
    title.split(/[:\s]/, 1)[0],
    digText(toolCall, "kind"),
    digText(toolCall, "name"),
    ...["name", "tool", "toolName"].map((key) => digText(toolCall, "rawInput", key)),
  ]
  return (
    pattern === "*" ||
    (pattern !== "" && names.some((name) => name?.toLowerCase() === pattern)) ||
    (pattern.includes(" ") && title.startsWith(pattern))
  )
}

/** The verdict on a tool call, and the rule that gave it (null when the policy did). */
export function judge({ policy, rules }: Permit, toolCall: JsonObject): { verdict: Verdict; rule: string | null } {
  if (policy === "deny-all") return { verdict: "deny", rule: null }
  const lists = [
    ["deny", rules?.autoDeny],
    ["approve", rules?.autoApprove],
    ["ask", rules?.ask],
  ] as const
  for (const [verdict, entries] of lists) {
    const rule = entries?.find((entry) => matches(entry, toolCall))
    if (rule !== undefined) return { verdict, rule }
  }
  if (rules?.default !== undefined) return { verdict: rules.default, rule: "default" }
  const approved = policy === "approve-all" || approvedKinds[policy]?.includes(digText(toolCall, "kind") ?? "")
  return { verdict: approved ? "approve" : "ask", rule: null }
}

/** Never `allow_always`: agents store that grant, so it would outlast the policy that gave it. */
export const allowOption = ({ options }: PermissionRequest): PermissionOption | undefined =>
  options.find(({ kind }) => kind === "allow_once")

export const rejectOption = ({ options }: PermissionRequest): PermissionOption | undefined =>
  options.find(({ kind }) => kind === "reject_once") ?? options.find(({ kind }) => kind === "reject_always")

/** An option of an unknown kind counts as allowing. */
export const allows = ({ kind }: PermissionOption): boolean => kind !== "reject_once" && kind !== "reject_always"

export const policyAsks = (policy: Policy): boolean => policy === "ask" || policy === "deny-all"

export const rulesAsk = (rules: Rules | undefined): boolean =>
  (rules?.autoApprove?.length ?? 0) === 0 && rules?.default !== "approve"

/** Whether nothing is ever approved without a person. */
export const asks = ({ policy, rules }: Permit): boolean => policyAsks(policy) && rulesAsk(rules)

export const isWider = (policy: Policy, than: Policy): boolean => policies.indexOf(policy) < policies.indexOf(than)

export const narrower = (policy: Policy): Policy | undefined => policies[policies.indexOf(policy) + 1]

/** The rules without those that approve. */
export function restrictions(rules: Rules | undefined): Rules | undefined {
  const kept: Rules = {
    ...(rules?.autoDeny?.length ? { autoDeny: rules.autoDeny } : {}),
    ...(rules?.ask?.length ? { ask: rules.ask } : {}),
    ...(rules?.default === "deny" || rules?.default === "ask" ? { default: rules.default } : {}),
  }
  return Object.keys(kept).length > 0 ? kept : undefined
}

/** Whether `next` keeps every deny and ask rule of `current`. Dropping one widens, though it approves nothing new. */
export function keepsRestrictions(current: Rules | undefined, next: Rules | undefined): boolean {
  const denied = next?.autoDeny ?? []
  const asked = [...denied, ...(next?.ask ?? [])]
  const defaults = [undefined, "ask", "deny"]
  return (
    (current?.autoDeny ?? []).every((entry) => denied.includes(entry)) &&
    (current?.ask ?? []).every((entry) => asked.includes(entry)) &&
    defaults.indexOf(next?.default) >= defaults.indexOf(current?.default) &&
    // With `default: "deny"`, a new ask rule turns a denial into a question.
    (current?.default !== "deny" || (next?.ask ?? []).every((entry) => current.ask?.includes(entry)))
  )
}
