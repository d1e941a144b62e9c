import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { type Actor, requirePerson } from "../../domain/actor.ts"
import {
  type AuditEntry,
  type ConsentStatus,
  maxLabelLength,
  missingSurface,
  type ToolUse,
} from "../../domain/consent.ts"
import { PersonRequired } from "../../domain/errors.ts"
import { describeGrants, noGrants } from "../../domain/grants.ts"
import { consentChanged } from "../../rpc/ConsentApi.ts"
import { Consent } from "../../services/Consent.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Activity } from "./store/activity.ts"
import { openAuditLog } from "./store/auditLog.ts"
import { openGrantStore, withdraw } from "./store/grantStore.ts"
import { consentFolder, stateFiles } from "./store/stateFiles.ts"

const callerOf = ({ isAgent, label }: Actor): string => (isAgent ? `agent ${label}` : label).slice(0, maxLabelLength)

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const folder = consentFolder(yield* Home)
  const clock = yield* Effect.clock
  const now = (): number => clock.unsafeCurrentTimeMillis()

  // Two logs, so that no number of calls can push a grant out.
  const decisions = yield* openAuditLog(fs, join(folder, "decisions.ndjson"))
  const calls = yield* openAuditLog(fs, join(folder, "calls.ndjson"))
  const activity = new Activity()
  const store = yield* openGrantStore(stateFiles(fs, folder), decisions, (withdrawn) => {
    for (const host of activity.connections) host.notify(consentChanged, { withdrawn })
  })

  let lastRefusal = yield* calls.newest(/"event":"refusal"/)
  const lastAction = yield* calls.newest(/"event":"(call|stop)".*"surface":"control"/)

  const status = Effect.map(
    store.current,
    (state): ConsentStatus => ({
      ...describeGrants(state, now()),
      lastRefusal:
        lastRefusal?.surface === undefined
          ? null
          : { event: "consent_refused", code: "consent_required", surface: lastRefusal.surface, at: lastRefusal.at },
      inUse: activity.inUse,
      hosted: activity.connections.length > 0,
      problem: state.problem,
    }),
  )
  const atStart = yield* status
  const controlSince = missingSurface(atStart, "control") ? Infinity : Number(atStart.consent.grantedAt ?? 0)
  if (lastAction !== undefined) activity.recall(lastAction, controlSince, now())

  /** Keys can start a command that waits, so a control grant that has been used cannot be prolonged at all. */
  const requireOwnHands = Effect.fnUntraced(function* (actor: Actor, action: string) {
    yield* requirePerson({ ...actor, agentHasKeyboard: activity.hasKeyboard(now()) }, action)
    const { consentRequired, consent } = yield* status
    const isInForce = consentRequired && consent.screen === "granted" && consent.control === "granted"
    if (isInForce && activity.lastActedAt >= Number(consent.grantedAt)) {
      const message = `only the person can ${action}, and an agent has used the keyboard under the present grant. Revoke it first: acpmux host consent revoke --control`
      return yield* new PersonRequired({ message })
    }
  })

  const entry = (event: AuditEntry["event"], actor: Actor): AuditEntry => ({
    at: now(),
    event,
    caller: callerOf(actor),
  })
  const noteStopped = (use: ToolUse): void => calls.note({ at: now(), event: "stop", ...use })

  return Consent.of({
    status,
    agentHasKeyboard: () => activity.hasKeyboard(now()),

    grant: Effect.fn("Consent.grant")(function* (surface, forMs, actor) {
      const grantedAt = now()
      const expiresAt = forMs === "until_revoked" ? null : grantedAt + forMs
      yield* store.widen(
        requireOwnHands(actor, "grant consent"),
        ({ enrolment, grants }) => ({
          enrolment: enrolment ?? { team: null },
          grants: { ...grants, grantedAt, [surface]: { expiresAt } },
        }),
        { ...entry("grant", actor), surface, expiresAt },
      )
    }),

    revoke: (surface, actor) => store.narrow(withdraw([surface]), [{ ...entry("revoke", actor), surface }]),

    join: Effect.fn("Consent.join")(function* (team, actor) {
      const present = (yield* store.current).enrolment?.team ?? null
      if (present !== null && present !== team) yield* requirePerson(actor, "move this machine to another team")
      yield* store.narrow(
        (state) => (state.enrolment?.team === team ? state : { enrolment: { team }, grants: noGrants }),
        [{ ...entry("join", actor), team }],
      )
    }),

    leave: Effect.fn("Consent.leave")(function* (actor) {
      yield* store.widen(
        requireOwnHands(actor, "leave the team"),
        () => ({ enrolment: null, grants: noGrants }),
        entry("leave", actor),
      )
    }),

    refused: (refusal) =>
      Effect.suspend(() => {
        lastRefusal = { at: now(), event: "refusal", ...refusal }
        return calls.record(lastRefusal)
      }),

    log: (limit) =>
      Effect.zipWith(decisions.read(limit), calls.read(limit), (a, b) => ({
        entries: [...a.entries, ...b.entries].sort((first, second) => first.at - second.at).slice(-limit),
        unreadableLines: a.unreadableLines + b.unreadableLines,
      })),

    host: Effect.fnUntraced(function* (connection, actor) {
      yield* requirePerson({ ...actor, agentHasKeyboard: false }, "host computer use")
      if (!activity.addHost(connection)) return
      yield* Scope.addFinalizer(
        connection.scope,
        Effect.sync(() => activity.removeHost(connection, now()).forEach(noteStopped)),
      )
    }),

    beginCall: Effect.fnUntraced(function* (host, id, use) {
      activity.expect(host, id)
      const answer = yield* status
      const runs = missingSurface(answer, use.surface) === undefined && activity.begin(host, id, use)
      if (runs) calls.note({ at: now(), event: "call", ...use })
      return answer
    }),

    endCall: (host, id, wasStopped) =>
      Effect.sync(() => {
        const use = activity.end(host, id, now())
        if (use !== undefined && wasStopped) noteStopped(use)
      }),
  })
})

export const layer: Layer.Layer<Consent, never, FileSystem | Home> = Layer.scoped(Consent, make)
