// The asking table, and the floor that it sets under `web` control.
import * as Either from "effect/Either"
import { RemoteRefused } from "../domain/errors.ts"
import { own } from "../domain/json.ts"
import { asks, type Permit } from "../domain/policy.ts"
import { modeOf, type SessionFile } from "../domain/sessionFile.ts"
import { Reach } from "./Harness.ts"
import { type AgentRef, guardedFamily, type ProfileTable, profileNamed } from "./profiles.ts"
import { familyOfArgv, harnesses, harnessOf } from "./registry.ts"

const freeOptions = [
  "model",
  "effort",
  "reasoning_effort",
  "thought_level",
  "thinking",
  "fast",
  "fast-mode",
  "ultracode",
]

/** An option that chooses a model or a speed, and so cannot change what the agent may do. */
export const isFreeOption = (id: string): boolean => freeOptions.includes(id)

/** The modes in which a `web` client may drive this agent. Config cannot reopen a refused family under another name. */
export function askingModes(table: ProfileTable, { harness, family }: AgentRef): ReadonlyArray<string> | "refused" {
  const program = familyOfArgv(profileNamed(table, harness)?.argv ?? [])
  const builtIn = harnessOf(family)?.webModes ?? []
  if (builtIn === "refused" || harnessOf(program)?.webModes === "refused") return "refused"
  const declared = own(table.config.webAskingModes, family ?? harness) ?? []
  return [...builtIn, ...declared.filter((mode) => !harnesses.some(({ neverAsking }) => neverAsking.includes(mode)))]
}

/** An agent with no mode passes, unless its family is refused. */
export function asksOnTheWeb(table: ProfileTable, agent: AgentRef, mode: string | undefined): boolean {
  const modes = askingModes(table, agent)
  return modes !== "refused" && (mode === undefined || modes.includes(mode))
}

/** A mode that acpmux does not know counts as doing anything. */
export function reachOf(table: ProfileTable, agent: AgentRef, mode: string): Reach {
  const known = own(harnessOf(guardedFamily(table, agent))?.modes, mode)
  return known?.reach ?? (asksOnTheWeb(table, agent, mode) ? Reach.asks : Reach.everything)
}

/** The mode to put an agent in: the one a client chose, else the narrowest known, else the one it starts in. */
export function wantedMode(table: ProfileTable, file: AgentRef & Pick<SessionFile, "modeRequest">): string | undefined {
  const modes = askingModes(table, file)
  return (
    file.modeRequest ??
    harnessOf(guardedFamily(table, file))?.narrowMode ??
    (modes === "refused" ? undefined : modes[0])
  )
}

/** What the chat's agent does unasked now, or will once it is started. One with no modes leaves all to the policy. */
export function widestReach(table: ProfileTable, file: SessionFile): Reach {
  const modes = [modeOf(file), wantedMode(table, file)].filter((mode) => mode !== undefined)
  return modes.map((mode) => reachOf(table, file, mode)).reduce((a, b) => (a > b ? a : b), Reach.asks)
}

export const permitOf = ({ config }: ProfileTable, file: SessionFile): Permit => ({
  policy: file.permissionPolicy ?? config.permissionPolicy ?? "ask",
  rules: file.permissionRules,
})

export const modeNotAsking = ({ harness, family }: AgentRef, mode: string | undefined): RemoteRefused =>
  new RemoteRefused({
    reason: "remote.mode_not_asking",
    message: `${harness}${mode === undefined ? "" : ` in mode ${mode}`} can act without asking, so a web client cannot drive it`,
    mode: mode ?? null,
    harness,
    family,
  })

export const policyNotAsking = (harness: string, { policy, rules }: Permit): RemoteRefused =>
  new RemoteRefused({
    reason: "remote.policy_not_asking",
    message: "a web client needs the policy ask or deny-all, and no rule that approves",
    policy,
    rules: rules ?? null,
    harness,
  })

/** Whether everything that a `web` prompt could make this chat do is asked first. */
export function checkWebFloor(
  table: ProfileTable,
  file: SessionFile,
  agentHoldsGrant: boolean,
): Either.Either<void, RemoteRefused> {
  const refuse = (reason: RemoteRefused["reason"], message: string): Either.Either<void, RemoteRefused> =>
    Either.left(new RemoteRefused({ reason, message }))
  const permit = permitOf(table, file)
  if (harnessOf(guardedFamily(table, file))?.confinedWhenRemote && file.remoteOrigin !== true) {
    return refuse(
      "remote.local_claude_session",
      "this chat began here and runs unconfined, so a web client cannot drive it",
    )
  }
  if (file.remoteControlEnded === true) {
    const fix = `acpmux set ${file.name} --mode MODE`
    return refuse(
      "remote.mode_left_asking_table",
      `the agent entered a mode that does not ask. Set an asking one: ${fix}`,
    )
  }
  if (!asksOnTheWeb(table, file, modeOf(file))) return Either.left(modeNotAsking(file, modeOf(file)))
  if (agentHoldsGrant) {
    return refuse("remote.harness_grant", `the agent holds an "always allow" grant. End it: acpmux close ${file.name}`)
  }
  return asks(permit) ? Either.void : Either.left(policyNotAsking(file.harness, permit))
}
