import * as Effect from "effect/Effect"
import { FileSystem } from "../../services/FileSystem.ts"

/** Undefined for a path that leads nowhere this user can go. */
export const realPathOf = (path: string): Effect.Effect<string | undefined, never, FileSystem> =>
  Effect.orElseSucceed(
    Effect.flatMap(FileSystem, (fs) => fs.realPath(path)),
    () => undefined,
  )
