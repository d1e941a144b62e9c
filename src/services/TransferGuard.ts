import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { ConfigInvalid } from "../domain/errors.ts"
import type { SessionFile } from "../domain/sessionFile.ts"
import type { Guard, Manifest, TransferRefused } from "../domain/transfer.ts"
import type { GuardedSession } from "../harness/guardRules.ts"

type Judged<A> = Effect.Effect<A, TransferRefused | ConfigInvalid>

/** With `planned`, a folder that is missing is judged by where it would be created. */
export type Folders = "existing" | "planned"

/** Decides what a guarded receive takes, by this daemon's own profiles and disk. It refuses, and never downgrades. */
export class TransferGuard extends Context.Tag("acpmux/TransferGuard")<
  TransferGuard,
  {
    /** The guard that a request asks for, with canonical roots. */
    readonly admit: (requested: unknown, folders: Folders) => Judged<Guard>
    readonly checkManifest: (guard: Guard, manifest: Manifest) => Judged<void>
    /** The chat as it may live here: in a canonical folder under a root, and with no field that changes what spawns. */
    readonly session: (guard: Guard, manifest: Manifest, sent: SessionFile, folders: Folders) => Judged<GuardedSession>
    /** Whether a folder resolves to one of the roots or lies inside one. */
    readonly covers: (roots: ReadonlyArray<string>, folder: string) => Effect.Effect<boolean>
  }
>() {}
