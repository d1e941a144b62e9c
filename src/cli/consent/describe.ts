// Consent in words, for `host` and `desktop`.
import type { AuditEntry, ConsentStatus, Surface, ToolUse } from "../../domain/consent.ts"

export type Row = readonly [label: string, text: string]

const two = (value: number): string => String(value).padStart(2, "0")
const dayOf = (date: Date): string => `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`

/** Local time, with the day unless it is today. */
export function timeText(at: number): string {
  const date = new Date(at)
  const time = `${two(date.getHours())}:${two(date.getMinutes())}:${two(date.getSeconds())}`
  return dayOf(date) === dayOf(new Date()) ? time : `${dayOf(date)} ${time}`
}

const untilText = (expiresAt: number | null): string => `until ${expiresAt === null ? "revoked" : timeText(expiresAt)}`

export const useText = ({ tool, caller }: ToolUse): string => `${tool}, by ${caller}`

function grantText({ consentRequired, consent, expiresAt }: ConsentStatus, surface: Surface): string {
  if (!consentRequired) return "allowed without asking"
  if (consent[surface] === "none") return "not granted"
  const isIdle = surface === "control" && consent.screen === "none"
  return `granted ${untilText(expiresAt[surface])}${isIdle ? ", but it needs screen too" : ""}`
}

function teamText({ consentRequired, team }: ConsentStatus): string {
  if (team !== null) return team
  return consentRequired ? "none, and consent is required" : "none. To require consent: acpmux host join --team NAME"
}

export const grantRows = (status: ConsentStatus): ReadonlyArray<Row> => [
  ["team", teamText(status)],
  ["screen", grantText(status, "screen")],
  ["control", grantText(status, "control")],
]

export function statusRows(status: ConsentStatus): ReadonlyArray<Row> {
  const { inUse, lastRefusal, problem } = status
  return [
    ...grantRows(status),
    ["in use", inUse.length === 0 ? "no" : inUse.map(useText).join("; ")],
    ["last refusal", lastRefusal === null ? "none" : `${lastRefusal.surface} at ${timeText(lastRefusal.at)}`],
    ...(problem === null ? [] : [["problem", problem] as const]),
  ]
}

export const entryCells = ({
  at,
  event,
  surface,
  tool,
  team,
  expiresAt,
  caller,
}: AuditEntry): ReadonlyArray<string> => [
  timeText(at),
  event,
  surface ?? "",
  tool ?? team ?? (expiresAt === undefined ? "" : untilText(expiresAt)),
  caller ?? "",
]
