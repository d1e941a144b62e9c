// The settings of a new chat: the request, then its preset, its profile, its family's defaults and the daemon's.
import { basename } from "node:path"
import * as Either from "effect/Either"
import { type Actor, isPerson, requireLocalPerson, requirePerson } from "../domain/actor.ts"
import type { Env } from "../domain/config.ts"
import { type AccessError, type HarnessUnavailable, InvalidParams } from "../domain/errors.ts"
import { type JsonObject, own } from "../domain/json.ts"
import { type Policy, policyAsks } from "../domain/policy.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import { askingModes, modeNotAsking, policyNotAsking } from "./asking.ts"
import { type ProfileTable, resolveProfile } from "./profiles.ts"

export interface NewSession {
  readonly cwd: string
  readonly harness?: string | undefined
  readonly name?: string | undefined
  readonly preset?: string | undefined
  readonly policy?: Policy | undefined
  readonly model?: string | undefined
  readonly effort?: string | undefined
  readonly env?: Env | undefined
  readonly mcpServers?: ReadonlyArray<JsonObject> | undefined
}

type Choice = "model" | "effort" | "policy"

type Settings = Omit<SessionFile, "schema" | "id" | "name" | "cwd" | "status" | "createdAt" | "updatedAt">

/** A valid name that looks like the text. */
export const nameLike = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[.-]+|-+$/g, "")
    .slice(0, 60) || "chat"

export const nameForFolder = (cwd: string): string => nameLike(basename(cwd))

export const settingsFor = (
  table: ProfileTable,
  request: NewSession,
  actor: Actor,
): Either.Either<Settings, InvalidParams | HarnessUnavailable | AccessError> =>
  Either.gen(function* () {
    const { presets, defaults, permissionPolicy } = table.config
    const preset = request.preset === undefined ? undefined : own(presets, request.preset)
    if (request.preset !== undefined && preset === undefined) {
      const known = Object.keys(presets ?? {}).join(", ") || "none"
      return yield* Either.left(
        new InvalidParams({ message: `there is no preset ${request.preset}. Presets: ${known}` }),
      )
    }
    const profile = yield* resolveProfile(table, request.harness ?? preset?.harness)
    const sources: ReadonlyArray<Pick<NewSession, Choice> | undefined> = [
      request,
      preset,
      profile,
      own(defaults, profile.family),
    ]
    const chosen = <Key extends Choice>(key: Key): NewSession[Key] | undefined =>
      sources.find((source) => source?.[key] !== undefined)?.[key]

    const mcpServers = request.mcpServers?.length ? request.mcpServers : undefined
    const sessionEnv = Object.keys(request.env ?? {}).length > 0 ? request.env : undefined
    if (mcpServers || sessionEnv) yield* requireLocalPerson(actor, "give an agent MCP servers or an environment")

    const agent = { harness: profile.name, family: profile.family }
    if (actor.control === "web" && askingModes(table, agent) === "refused") {
      return yield* Either.left(modeNotAsking(agent, undefined))
    }
    if (request.policy !== undefined && !policyAsks(request.policy)) {
      if (actor.control === "web") {
        return yield* Either.left(policyNotAsking(profile.name, { policy: request.policy, rules: undefined }))
      }
      yield* requirePerson(actor, `start a chat with the policy ${request.policy}`)
    }
    // The person's wide defaults are for the person's own chats.
    const mustAsk = actor.control === "web" || !isPerson(actor)
    const isWide = !policyAsks(chosen("policy") ?? permissionPolicy ?? "ask")
    const remoteOrigin = actor.control !== "local"
    return {
      ...agent,
      preset: remoteOrigin ? undefined : request.preset,
      permissionPolicy: mustAsk && isWide ? "ask" : chosen("policy"),
      modelRequest: chosen("model"),
      effortRequest: chosen("effort"),
      sessionEnv,
      mcpServers,
      remoteOrigin: remoteOrigin || undefined,
    }
  })
