import type { Rules } from "../../domain/policySchema.ts"

/** A chat's rules in the order in which they apply, under the names of the options that set them. */
export function rulesText({ autoDeny, autoApprove, ask, default: otherwise }: Rules): string {
  const lists = Object.entries({ deny: autoDeny, allow: autoApprove, ask }).flatMap(([verb, rules = []]) =>
    rules.length === 0 ? [] : `${verb} ${rules.map((rule) => JSON.stringify(rule)).join(", ")}`,
  )
  return [...lists, ...(otherwise === undefined ? [] : [`${otherwise} by default`])].join("; ")
}
