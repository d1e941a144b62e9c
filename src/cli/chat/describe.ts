import type { Summary } from "../../domain/summary.ts"

/** The status, or what matters more than it. */
export function stateOf({ status, movedTo, moving, lastTurn, turn }: Summary): string {
  if (movedTo !== null) return "moved"
  if (moving !== null) return "moving"
  if (status === "closed" || turn !== null || lastTurn?.status !== "failed") return status
  return lastTurn.detail === "outcome_unknown" ? "cut off" : "failed"
}
