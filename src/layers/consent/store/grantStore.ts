// The grants in force. Narrowing takes effect first and is written after; widening is the other way round.
import { isDeepStrictEqual } from "node:util"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { AuditEntry, Surface } from "../../../domain/consent.ts"
import { surfaces } from "../../../domain/surfaces.ts"
import { StorageFailed } from "../../../domain/errors.ts"
import { lapsed, type MachineState, nextExpiry, without } from "../../../domain/grants.ts"
import { makeLock } from "../../keyedLock.ts"
import type { AuditLog } from "./auditLog.ts"
import type { StateFiles } from "./stateFiles.ts"

type Update = (state: MachineState) => MachineState

interface GrantStore {
  readonly current: Effect.Effect<MachineState & { readonly problem: string | null }>
  /** Requires consent and withdraws grants. `entries` are logged if that changes anything. */
  readonly narrow: (update: Update, entries: ReadonlyArray<AuditEntry>) => Effect.Effect<void, StorageFailed>
  /** Runs `check` first. What cannot be logged does not happen, and a narrowing that comes meanwhile wins. */
  readonly widen: <E>(
    check: Effect.Effect<void, E>,
    update: Update,
    entry: AuditEntry,
  ) => Effect.Effect<void, E | StorageFailed>
}

export const withdraw =
  (withdrawn: ReadonlyArray<Surface>): Update =>
  ({ enrolment, grants }) => ({ enrolment: enrolment ?? { team: null }, grants: without(grants, withdrawn) })

const permits = ({ enrolment, grants }: MachineState, surface: Surface): boolean =>
  enrolment === null || grants[surface] !== null

export const openGrantStore = (
  files: StateFiles,
  audit: AuditLog,
  announce: (withdrawn: ReadonlyArray<Surface>) => void,
): Effect.Effect<GrantStore, never, Scope.Scope> =>
  Effect.gen(function* () {
    const lock = makeLock()
    const changed = Effect.unsafeMakeLatch(false)
    /** Undefined during a write of our own. */
    let seen: { readonly stamp: string } | undefined = { stamp: yield* files.stamp }
    const loaded = yield* files.load
    let state = loaded.state
    let problem = loaded.problem?.message ?? null
    /** For each widening under way, the narrowings that came after it. It must not undo them, even briefly. */
    const widenings = new Set<Array<Update>>()

    function apply(update: Update): void {
      const before = state
      state = update(state)
      announce(surfaces.filter((surface) => permits(before, surface) && !permits(state, surface)))
      changed.unsafeOpen()
    }

    const writing = <E>(write: Effect.Effect<void, E>): Effect.Effect<void, E> =>
      Effect.suspend(() => {
        seen = undefined
        return Effect.ensuring(
          write,
          Effect.map(files.stamp, (stamp) => (seen = { stamp })),
        )
      }).pipe(lock, Effect.uninterruptible)

    /** After a failed write nobody knows what the disk holds, so nothing stays granted, here or there. */
    const dropAll = Effect.suspend(() => {
      apply(withdraw(surfaces))
      return Effect.ignoreLogged(files.dropGrants)
    })

    const save = (next: MachineState): Effect.Effect<void, StorageFailed> =>
      Effect.map(files.save(next), () => void (problem = null))

    const narrowPresent: GrantStore["narrow"] = (update, entries) =>
      Effect.suspend(() => {
        const before = state
        apply(update)
        // Anyone may revoke, so one that changes nothing must not fill the log.
        const logged = isDeepStrictEqual(before, state) && widenings.size === 0 ? [] : entries
        return files.prepare.pipe(
          Effect.andThen(() => save(state)),
          Effect.tapError(({ reason }) => (reason === "storage.newer_format" ? Effect.void : dropAll)),
          Effect.mapError(
            ({ reason, message }) =>
              new StorageFailed({ reason, message: `nothing is granted now, but that could not be saved: ${message}` }),
          ),
          Effect.ensuring(Effect.forEach(logged, (entry) => Effect.ignoreLogged(audit.record(entry)))),
          writing,
        )
      }).pipe(Effect.uninterruptible)

    const narrow: GrantStore["narrow"] = (update, entries) =>
      Effect.suspend(() => {
        for (const later of widenings) later.push(update)
        return narrowPresent(update, entries)
      })

    const widen: GrantStore["widen"] = (check, update, entry) =>
      Effect.suspend(() => {
        const later: Array<Update> = []
        const outcome: Update = (from) => later.reduce((next, narrowing) => narrowing(next), update(from))
        const write = Effect.gen(function* () {
          yield* files.prepare
          yield* audit.record(entry)
          yield* Effect.tapError(save(outcome(state)), () => dropAll)
          apply(outcome)
        })
        widenings.add(later)
        return Effect.ensuring(
          Effect.zipRight(check, writing(write)),
          Effect.sync(() => widenings.delete(later)),
        )
      })

    /** It is saved like any revoke: the next daemon would otherwise take the other program's word. */
    const distrust = Effect.gen(function* () {
      seen = undefined
      const at = yield* Clock.currentTimeMillis
      const held = surfaces.filter((surface) => permits(state, surface))
      const entries = held.map((surface) => ({ at, event: "revoke" as const, surface, caller: "a changed store" }))
      yield* Effect.ignoreLogged(narrowPresent(withdraw(surfaces), entries))
      problem = "consent.json was changed by another program, so every grant was withdrawn"
    }).pipe(Effect.uninterruptible)

    const current: GrantStore["current"] = Effect.gen(function* () {
      const before = seen
      if (before !== undefined && (yield* files.stamp) !== before.stamp && seen === before) yield* distrust
      return { ...state, problem }
    })

    const expire = Effect.gen(function* () {
      yield* changed.close
      const now = yield* Clock.currentTimeMillis
      const { grants } = state
      const due = lapsed(grants, now)
      const entries = due.map((surface) => ({
        at: grants[surface]?.expiresAt ?? now,
        event: "expiry" as const,
        surface,
      }))
      if (due.length > 0) return yield* Effect.ignoreLogged(narrowPresent(withdraw(due), entries))
      const left = nextExpiry(grants) - now
      // Timers stand still while the machine sleeps, so the wall clock is read again now and then.
      yield* left === Infinity ? changed.await : Effect.timeoutOption(changed.await, Math.min(left, 60_000))
    })
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(expire)))

    return { current, narrow, widen }
  })
