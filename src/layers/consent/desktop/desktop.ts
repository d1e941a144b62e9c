// The host: it keeps a helper running, and is that helper's only way to the daemon.
import { chmodSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { type ConsentStatus, deadlines, type Surface, type ToolUse } from "../../../domain/consent.ts"
import { surfaces } from "../../../domain/surfaces.ts"
import type { DriverCommand } from "../../../domain/helperProtocol.ts"
import { FileSystem } from "../../../services/FileSystem.ts"
import { Home } from "../../../services/Home.ts"
import { connectOrStart } from "../../startDaemon.ts"
import { tryFileLock } from "../../system/fileLock.ts"
import { computerUseFolder } from "../endpoint.ts"
import { dialOwnDaemon, HostFailed, hostFailed, keepDaemon } from "./daemonLink.ts"
import { type Helper, launchHelper } from "./helperProcess.ts"
import { makeRelay, type Relay } from "./relay.ts"

export interface DesktopView {
  /** Undefined while the daemon is away or silent, when every call is refused. */
  readonly status: ConsentStatus | undefined
  readonly lastUse: (ToolUse & { readonly at: number }) | undefined
  /** What keeps tools from running, apart from consent. */
  readonly trouble: string | undefined
}

export interface Desktop {
  readonly view: Effect.Effect<DesktopView>
  /** Opens when the view may have changed. */
  readonly changed: Effect.Latch
  /** Never waits for a daemon: a key that an agent typed must not take effect later. */
  readonly grant: (surface: Surface) => Effect.Effect<void, HostFailed>
  /** Holds from now on. It starts a daemon if none runs, since only that can store it. */
  readonly revokeAll: Effect.Effect<void, HostFailed>
}

const restartAfter = "250 millis"

const claimFolder = Effect.gen(function* () {
  const folder = computerUseFolder(yield* Home)
  yield* (yield* FileSystem).makeDirectory(folder)
  yield* Effect.try(() => chmodSync(folder, 0o700))
  if (yield* tryFileLock(join(folder, "desktop.lock"))) return folder
  return yield* new HostFailed({ message: "acpmux desktop is running already. Use that one, or quit it first." })
}).pipe(Effect.mapError(hostFailed))

/** Runs for the life of the scope. It returns once a bridge can connect. */
export const startDesktop = (driver: DriverCommand, chatsOnly: boolean) =>
  Effect.gen(function* () {
    const home = yield* Home
    const clock = yield* Effect.clock
    const folder = yield* claimFolder
    const changed = Effect.unsafeMakeLatch(true)
    const hosting = Effect.unsafeMakeLatch(false)
    let running: { readonly helper: Helper; readonly relay: Relay } | undefined
    let lastUse: DesktopView["lastUse"]
    let trouble: string | undefined
    let revoking = 0

    function onTrouble(problem?: string): void {
      trouble = problem
      changed.unsafeOpen()
    }

    function onChange(withdrawn: ReadonlyArray<Surface>): void {
      for (const surface of withdrawn) running?.relay.withdraw(surface)
      const pid = chatsOnly && running !== undefined ? daemon.now()?.pid : undefined
      if (pid !== undefined) running?.helper.register(pid)
      changed.unsafeOpen()
    }

    // Later, but for a revoke, the host only waits for a daemon, or `acpmux daemon stop` would be undone at once.
    const ensureDaemon = Effect.mapError(Effect.scoped(connectOrStart(home)), hostFailed)
    yield* ensureDaemon
    const daemon = yield* keepDaemon(dialOwnDaemon(home), onChange)

    const hostOnce = Effect.gen(function* () {
      const helper = yield* launchHelper({ folder, driver, chatsOnly, onDriver: onTrouble })
      const relay = yield* makeRelay(helper.lines, daemon, {
        isRevoking: () => revoking > 0,
        killDriver: helper.killDriver,
        onActivity(ran) {
          if (ran !== undefined) lastUse = { ...ran, at: clock.unsafeCurrentTimeMillis() }
          changed.unsafeOpen()
        },
      })
      running = { helper, relay }
      onChange([])
      yield* hosting.open
      yield* relay.run
      running = undefined
      helper.killDriver()
      onTrouble("the helper stopped, and is being started again")
    }).pipe(Effect.scoped)

    const hostAgain = Effect.catchAll(hostOnce, ({ message }) => Effect.sync(() => onTrouble(message)))
    const keeper = yield* Effect.forkScoped(
      Effect.zipRight(hostOnce, Effect.forever(Effect.delay(hostAgain, restartAfter))),
    )
    yield* Effect.raceFirst(hosting.await, Effect.flatten(keeper.await))

    const revoke = (surface: Surface) =>
      Effect.suspend(() => (daemon.now() === undefined ? Effect.ignoreLogged(ensureDaemon) : Effect.void)).pipe(
        Effect.zipRight(daemon.next),
        Effect.flatMap(({ call }) => call("_acpmux/machine_consent_set", { surface, granted: false })),
        Effect.tapErrorTag("ConnectionLost", () => Effect.sleep(restartAfter)),
        Effect.retry({ while: ({ _tag }) => _tag === "ConnectionLost" }),
      )

    const desktop: Desktop = {
      changed,
      view: Effect.gen(function* () {
        const asked = daemon.now()?.call("_acpmux/machine_consent_get", {}) ?? Effect.succeed(undefined)
        const status = yield* Effect.orElseSucceed(Effect.timeout(asked, deadlines.host), () => undefined)
        return { status, lastUse, trouble }
      }),
      grant: (surface) =>
        Effect.suspend(() => {
          const present = revoking === 0 ? daemon.now() : undefined
          return present === undefined
            ? new HostFailed({ message: "the daemon is not answering, so nothing was granted" })
            : Effect.mapError(present.call("_acpmux/machine_consent_set", { surface, granted: true }), hostFailed)
        }),
      revokeAll: Effect.acquireUseRelease(
        Effect.sync(() => {
          revoking++
          onChange(["screen"])
        }),
        () => Effect.mapError(Effect.forEach(surfaces, revoke, { discard: true }), hostFailed),
        () => Effect.sync(() => revoking--),
      ),
    }
    return desktop
  })
