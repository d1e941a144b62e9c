// Building the capsule and the unprompted target, which is never wider than the source.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { v7 as uuid } from "uuid"
import { nextToRun } from "../../domain/activity.ts"
import { type Actor, requirePerson } from "../../domain/actor.ts"
import { requireUnfrozen } from "../../domain/chatState.ts"
import type { HandoffRefused, PrepareRequest } from "../../domain/handoff.ts"
import { attest, type Edit, type HandoffRecord, handoffSchema, refusal } from "../../domain/handoffRecord.ts"
import { isWider, keepsRestrictions, narrower, type Permit, restrictions, rulesAsk } from "../../domain/policy.ts"
import { modeOf, type SessionFile } from "../../domain/sessionFile.ts"
import { permitOf, widestReach } from "../../harness/asking.ts"
import { Reach } from "../../harness/Harness.ts"
import { type AgentProfile, guardedFamily, type ProfileTable, resolveProfile } from "../../harness/profiles.ts"
import { Agents } from "../../services/Agents.ts"
import { Capsules } from "../../services/Capsules.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { Profile } from "../../services/Profile.ts"
import { Sessions } from "../../services/Sessions.ts"
import { Trust } from "../../services/Trust.ts"
import { Turns } from "../../services/Turns.ts"
import type { HandoffRecords } from "./records.ts"
import { sideOf, timestamp } from "./sides.ts"

export const fingerprintOf = Effect.fnUntraced(function* (source: Chat, { policy = "same" }: PrepareRequest) {
  const table = (yield* Profile).lastGood()
  const { file } = source.state()
  return JSON.stringify([yield* (yield* Capsules).fingerprint(source), permitOf(table, file), policy])
})

function inheritedPermit(
  { policy, rules }: Permit,
  wish: PrepareRequest["policy"],
): Either.Either<Permit, HandoffRefused> {
  const next = wish === "narrower" ? narrower(policy) : policy
  return next === undefined
    ? Either.left(refusal("policy_unmappable", "the source's policy is deny-all, and none is narrower"))
    : Either.right({ policy: next, rules: restrictions(rules) })
}

function checkMode(
  table: ProfileTable,
  source: SessionFile,
  target: SessionFile,
  wish: PrepareRequest["policy"],
): Either.Either<void, HandoffRefused> {
  const reach = widestReach(table, target)
  const isKnown = guardedFamily(table, target) !== undefined
  if (reach <= widestReach(table, source) && !(wish === "narrower" && isKnown && reach === Reach.everything)) {
    return Either.void
  }
  const advice = isKnown
    ? "Choose another agent."
    : `If that mode asks, list it in webAskingModes.${target.family} in config.json.`
  const message = `${target.harness} starts in mode ${modeOf(target)}, which may do more unasked than the source. ${advice}`
  return Either.left(refusal("policy_unmappable", message))
}

/** The target that an earlier prepare made before it crashed. */
const orphanOf = Effect.fnUntraced(function* (
  records: HandoffRecords,
  key: string,
  source: Chat,
  profile: AgentProfile,
) {
  const taken = new Set((yield* records.index).map(({ targetId }) => targetId))
  return (yield* (yield* Chats).all).find((chat) => {
    const { file, queue } = chat.state()
    const isUnused = file.status !== "closed" && !file.turnCount && queue.length === 0 && !taken.has(chat.id)
    const isAlike = file.harness === profile.name && file.cwd === source.state().file.cwd
    return file.tags?.handoffKey?.value === key && isUnused && isAlike
  })
})

export const prepareNew = Effect.fnUntraced(function* (
  records: HandoffRecords,
  request: PrepareRequest,
  { memoryRefs = [], checkpointRef = null }: Edit,
  actor: Actor,
) {
  const sessions = yield* Sessions
  const { handoffKey } = request
  const source = yield* (yield* Chats).find(request.sessionId)
  const state = source.state()
  const { file } = state
  yield* requireUnfrozen(state)
  // Held prompts do not count: the usage limit that holds them is the usual reason for a handoff.
  if ((yield* Turns).isBusy(source) || state.pending.length > 0 || nextToRun(state) !== undefined) {
    return yield* refusal("source_busy", `${file.name} is in a turn. Wait, or stop it: acpmux cancel ${file.name}`)
  }
  const table = yield* (yield* Profile).current
  const profile = yield* resolveProfile(table, request.harness)
  if (profile.name === file.harness || profile.family === file.family) {
    return yield* refusal("same_harness", `${file.name} already runs on ${profile.family}. Choose another agent.`)
  }
  const permit = yield* inheritedPermit(permitOf(table, file), request.policy)
  if (actor.trustGate) yield* (yield* Trust).require(file.cwd, profile.family)
  if (checkpointRef !== null) yield* requirePerson(actor, "attest a checkpoint")
  const remoteOrigin = file.remoteOrigin === true || actor.control !== "local"

  const orphan = yield* orphanOf(records, handoffKey, source, profile)
  if (orphan !== undefined) {
    const found = orphan.state().file
    const { policy, rules } = permitOf(table, found)
    const isWiderThanSource =
      isWider(policy, permit.policy) || !rulesAsk(rules) || !keepsRestrictions(permit.rules, rules)
    if (isWiderThanSource || (remoteOrigin && found.remoteOrigin !== true)) {
      return yield* refusal(
        "key_conflict",
        `${found.name} carries this key, but is wider than the source. Use another key.`,
      )
    }
  }

  const handoffId = uuid()
  const inherited = {
    nameHint: `${file.name}-${profile.name}`,
    rules: permit.rules,
    tags: { handoffKey },
    remoteOrigin,
  }
  let target = orphan
  const opening =
    orphan === undefined
      ? Effect.tap(
          sessions.create({ cwd: file.cwd, harness: profile.name, policy: permit.policy }, actor, inherited),
          (made) => {
            target = made
          },
        )
      : Effect.as(Effect.scoped((yield* Agents).use(orphan)), orphan)
  const building = Effect.all([fingerprintOf(source, request), (yield* Capsules).build(source, "handoff")])

  return yield* Effect.gen(function* () {
    // The agent starts while the capsule is built.
    const [[sourceFingerprint, capsule], opened] = yield* Effect.all([building, opening], { concurrency: 2 })
    yield* checkMode(table, file, opened.state().file, request.policy)
    const now = yield* timestamp
    const record: HandoffRecord = {
      schema: handoffSchema,
      handoffId,
      handoffKey,
      state: "draft",
      revision: 1,
      source: sideOf(table, source),
      sourceSeq: capsule.context.toSeq,
      sourceFingerprint,
      target: sideOf(table, opened),
      ...capsule,
      memoryRefs,
      checkpoint: attest(checkpointRef, now),
      promptId: null,
      turnId: null,
      web: actor.control === "web",
      createdAt: now,
      updatedAt: now,
      drafts: [],
    }
    // A record that cannot be taken back may be found after a restart, and then needs its target.
    const takeBack = Effect.orElseSucceed(records.forget(handoffId), () => (target = undefined))
    yield* Effect.tapError(records.save(record), () => takeBack)
    return record
  }).pipe(Effect.tapError(() => (target === undefined ? Effect.void : Effect.ignoreLogged(sessions.purge(target)))))
})
