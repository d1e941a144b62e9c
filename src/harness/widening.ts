// Who may change a chat's policy, rules and mode. Anyone may narrow them.
import * as Either from "effect/Either"
import { type Actor, requirePerson } from "../domain/actor.ts"
import type { AccessError } from "../domain/errors.ts"
import { asks, isWider, keepsRestrictions, type Policy, policyAsks, type Rules, rulesAsk } from "../domain/policy.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import { asksOnTheWeb, modeNotAsking, permitOf, policyNotAsking, reachOf, widestReach } from "./asking.ts"
import { Reach } from "./Harness.ts"
import type { ProfileTable } from "./profiles.ts"

type Check = Either.Either<void, AccessError>

export function maySetPolicy(table: ProfileTable, file: SessionFile, policy: Policy, actor: Actor): Check {
  const permit = permitOf(table, file)
  // Under deny-all an approving rule is asleep, and `ask` would wake it.
  const wakesRules = permit.policy === "deny-all" && policy !== "deny-all" && !rulesAsk(permit.rules)
  if (actor.control === "web" && (!policyAsks(policy) || wakesRules)) {
    return Either.left(policyNotAsking(file.harness, { ...permit, policy }))
  }
  return isWider(policy, permit.policy) ? requirePerson(actor, `widen a chat's policy to ${policy}`) : Either.void
}

export function maySetRules(table: ProfileTable, file: SessionFile, rules: Rules | undefined, actor: Actor): Check {
  const next = { ...permitOf(table, file), rules }
  const keeps = keepsRestrictions(file.permissionRules, rules)
  if (actor.control === "web" && (!rulesAsk(rules) || (!keeps && !asks(next)))) {
    return Either.left(policyNotAsking(file.harness, next))
  }
  return rulesAsk(rules) && keeps
    ? Either.void
    : requirePerson(actor, "add an approving rule, or drop a deny or ask rule")
}

export function maySetMode(table: ProfileTable, file: SessionFile, mode: string, actor: Actor): Check {
  if (actor.control === "web" && !asksOnTheWeb(table, file, mode)) return Either.left(modeNotAsking(file, mode))
  const reach = reachOf(table, file, mode)
  return reach === Reach.asks || reach < widestReach(table, file)
    ? Either.void
    : requirePerson(actor, `set the mode ${mode}, which acts without asking`)
}
