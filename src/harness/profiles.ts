// The profile table: which agents exist here, and which one a name means.
import * as Either from "effect/Either"
import type { Config, ProfileConfig } from "../domain/config.ts"
import { HarnessUnavailable } from "../domain/errors.ts"
import { own } from "../domain/json.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import { familyOf, familyOfArgv, harnesses, harnessOf } from "./registry.ts"

export interface AgentProfile extends ProfileConfig {
  readonly name: string
  readonly family: string
}

export interface ProfileTable {
  readonly config: Config
  /** Those of config.json, then the known agents found on PATH. */
  readonly profiles: ReadonlyArray<AgentProfile>
}

export function makeTable(config: Config, installed: Readonly<Record<string, ProfileConfig>>): ProfileTable {
  const found = Object.entries(installed).filter(([name]) => own(config.harnesses, name) === undefined)
  const profiles = [...Object.entries(config.harnesses ?? {}), ...found].map(([name, profile]) => ({
    ...profile,
    name,
    family: familyOf(name, profile),
  }))
  return { config, profiles }
}

export const profileNamed = ({ profiles }: ProfileTable, name: string): AgentProfile | undefined =>
  profiles.find((profile) => profile.name === name)

export type AgentRef = Pick<SessionFile, "harness" | "family">

/** The family whose safeguards apply. A profile that declares an unknown one may still run a known program. */
export const guardedFamily = (table: ProfileTable, { harness, family }: AgentRef): string | undefined =>
  (harnessOf(family) ?? harnessOf(familyOfArgv(profileNamed(table, harness)?.argv ?? [])))?.family

const chatProfiles = ({ profiles }: ProfileTable): ReadonlyArray<AgentProfile> =>
  profiles.filter(({ kind }) => kind !== "terminal")

export const defaultHarness = (table: ProfileTable): string | undefined =>
  table.config.defaultHarness ?? chatProfiles(table)[0]?.name

/** The table as clients see it. A profile's `env` may hold keys, so it is left out. */
export function describeProfiles({ profiles, config }: ProfileTable) {
  const families = [...new Set(profiles.map(({ family }) => family))]
  const namesIn = (family: string): Array<string> =>
    profiles.filter((each) => each.family === family).map(({ name }) => name)
  return {
    harnesses: Object.fromEntries(
      profiles.map(({ name, env: _env, ...shown }) => [
        name,
        { ...shown, defaults: own(config.defaults, shown.family) ?? {} },
      ]),
    ),
    families: Object.fromEntries(families.map((family) => [family, namesIn(family)])),
  }
}

function unavailable(table: ProfileTable, name: string | undefined): HarnessUnavailable {
  const known = harnessOf(name)
  const names = chatProfiles(table).map((profile) => profile.name)
  const installs = harnesses.slice(0, 2).map(({ installCommand }) => `\n  ${installCommand}`)
  if (table.profiles.filter(({ family }) => family === name).length > 1) {
    return new HarnessUnavailable({ message: `"${name}" has several profiles. Name one of: ${names.join(", ")}` })
  }
  if (known !== undefined) {
    const message = `${known.title} is not installed: ${known.argv[0]} is not on the daemon's PATH. Install it with:\n  ${known.installCommand}`
    return new HarnessUnavailable({ message })
  }
  return new HarnessUnavailable({
    message:
      names.length === 0
        ? `no agent is installed. Install one with:${installs.join("")}`
        : `there is no agent "${name}". Choose one of: ${names.join(", ")}`,
  })
}

function requireChat(
  table: ProfileTable,
  name: string | undefined,
  profile: AgentProfile | undefined,
): Either.Either<AgentProfile, HarnessUnavailable> {
  if (profile === undefined) return Either.left(unavailable(table, name))
  return profile.kind === "terminal"
    ? Either.left(new HarnessUnavailable({ message: `"${name}" is a terminal profile, which cannot hold a chat` }))
    : Either.right(profile)
}

/** The profile of an existing chat. It never falls back to another of the family. */
export const requireProfile = (table: ProfileTable, name: string): Either.Either<AgentProfile, HarnessUnavailable> =>
  requireChat(table, name, profileNamed(table, name))

/** A family means its first installed `prefer` entry, else its only profile, else the profile of that name. */
export function resolveProfile(
  table: ProfileTable,
  requested: string | undefined,
): Either.Either<AgentProfile, HarnessUnavailable> {
  const name = requested ?? defaultHarness(table)
  if (name === undefined) return Either.left(unavailable(table, name))
  const preferred = (own(table.config.defaults, name)?.prefer ?? []).flatMap((each) => profileNamed(table, each) ?? [])
  const family = chatProfiles(table).filter((profile) => profile.family === name)
  return requireChat(table, name, preferred[0] ?? (family.length === 1 ? family[0] : profileNamed(table, name)))
}
