// Enrolment and grants are two files, so that a full disk can still revoke: removing one takes no space.
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { StorageFailed, storageFailed } from "../../../domain/errors.ts"
import { type MachineState, noGrants } from "../../../domain/grants.ts"
import { type FileSystem, ifExists } from "../../../services/FileSystem.ts"
import type { Home } from "../../../services/Home.ts"
import { readStored, writeStored } from "../../storedJson.ts"

export const consentFolder = ({ directory }: Home["Type"]): string => join(directory, "machine-consent")

const enrolledFormat = "acpmux.enrolled.v1"
const grantsFormat = "acpmux.consent.v1"

const EnrolledFile = Schema.Struct({ schema: Schema.Literal(enrolledFormat), team: Schema.NullOr(Schema.String) })
const Held = Schema.NullOr(Schema.Struct({ expiresAt: Schema.NullOr(Schema.Int) }))
const GrantsFile = Schema.Struct({
  schema: Schema.Literal(grantsFormat),
  grantedAt: Schema.NullOr(Schema.Int),
  screen: Held,
  control: Held,
})

export interface StateFiles {
  /** A problem with either file means joined, nothing granted. The team is kept if its own file is sound. */
  readonly load: Effect.Effect<{ readonly state: MachineState; readonly problem: StorageFailed | undefined }>
  /** Differs after each change to the grants file. */
  readonly stamp: Effect.Effect<string>
  /** Makes the folder ready for a write. A damaged file is set aside; one from a newer acpmux is refused. */
  readonly prepare: Effect.Effect<void, StorageFailed>
  /** A crash at any step leaves the old state, the new one, or less than either grants. */
  readonly save: (state: MachineState) => Effect.Effect<void, StorageFailed>
  /** Consent stays required. */
  readonly dropGrants: Effect.Effect<void, StorageFailed>
}

export function stateFiles(fs: FileSystem["Type"], folder: string): StateFiles {
  const enrolledPath = join(folder, "enrolled.json")
  const grantsPath = join(folder, "consent.json")

  /** A link could lead to a place where an agent may write. */
  const refuseLink = (path: string): Effect.Effect<void, StorageFailed> =>
    Effect.flatMap(Effect.mapError(ifExists(fs.lstat(path)), storageFailed), (info) => {
      if (info === undefined || info.type === (path === folder ? "directory" : "file")) return Effect.void
      const message = `${path} is a ${info.type === "other" ? "special file" : info.type}, and is not trusted`
      // A write replaces a file's link, but neither a folder nor a link to one.
      return path === folder || info.type === "directory"
        ? storageFailed({ message: `${message}. Move it away, and join again.` })
        : new StorageFailed({ reason: "storage.damaged", message })
    })

  const readEnrolled = Effect.zipRight(
    refuseLink(enrolledPath),
    readStored(fs, enrolledPath, enrolledFormat, EnrolledFile),
  )
  const readGrants = Effect.zipRight(refuseLink(grantsPath), readStored(fs, grantsPath, grantsFormat, GrantsFile))

  const removeDurably = (path: string): Effect.Effect<void, StorageFailed> =>
    Effect.mapError(Effect.zipRight(fs.remove(path), fs.syncDirectory(dirname(path))), storageFailed)

  const copyAside = (path: string): Effect.Effect<void, StorageFailed> =>
    Effect.gen(function* () {
      yield* fs.remove(`${path}.damaged`)
      // The file stays until it is replaced: without it, a crash here would end the need for consent.
      if ((yield* fs.lstat(path)).type === "file") yield* fs.link(path, `${path}.damaged`)
    }).pipe(Effect.mapError(storageFailed))

  const checked = <A>(path: string, read: Effect.Effect<A, StorageFailed>) =>
    Effect.catchIf(
      read,
      ({ reason }) => reason === "storage.damaged",
      () => copyAside(path),
    )

  return {
    dropGrants: Effect.gen(function* () {
      yield* refuseLink(folder)
      const enrolled = yield* Effect.mapError(ifExists(fs.lstat(enrolledPath)), storageFailed)
      if (enrolled !== undefined) yield* removeDurably(grantsPath)
      else yield* writeStored(fs, grantsPath, { schema: grantsFormat, ...noGrants })
    }),
    load: Effect.gen(function* () {
      const enrolled = yield* Effect.either(Effect.zipRight(refuseLink(folder), readEnrolled))
      const stored = yield* Effect.either(Effect.zipRight(enrolled, readGrants))
      const team = Either.getOrUndefined(enrolled)?.team
      const { grantedAt, screen, control } = Either.getOrUndefined(stored) ?? noGrants
      const isRequired = team !== undefined || Either.isLeft(stored) || stored.right !== undefined
      return {
        state: { enrolment: isRequired ? { team: team ?? null } : null, grants: { grantedAt, screen, control } },
        problem: Either.isLeft(stored) ? stored.left : undefined,
      }
    }),
    // Taken twice for each tool call.
    stamp: Effect.match((fs.blocking ?? fs).lstat(grantsPath), {
      onFailure: ({ code }) => code,
      onSuccess: ({ type, size, modifiedAt }) => `${type} ${size} ${modifiedAt}`,
    }),
    prepare: Effect.gen(function* () {
      yield* refuseLink(folder)
      yield* Effect.mapError(fs.makeDirectory(folder), storageFailed)
      yield* checked(enrolledPath, readEnrolled)
      yield* checked(grantsPath, readGrants)
    }),
    save: Effect.fnUntraced(function* ({ enrolment, grants }) {
      if (enrolment === null) return yield* Effect.zipRight(removeDurably(grantsPath), removeDurably(enrolledPath))
      const before = yield* Effect.orElseSucceed(readEnrolled, () => undefined)
      if (before?.team !== enrolment.team) {
        // Grants belong to one team. The empty grants file keeps consent required meanwhile.
        yield* writeStored(fs, grantsPath, { schema: grantsFormat, ...noGrants })
        yield* writeStored(fs, enrolledPath, { schema: enrolledFormat, ...enrolment })
      }
      yield* writeStored(fs, grantsPath, { schema: grantsFormat, ...grants })
    }),
  }
}
