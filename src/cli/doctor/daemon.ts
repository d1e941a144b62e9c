import * as Effect from "effect/Effect"
import { plural } from "../../domain/text.ts"
import { version } from "../../domain/version.ts"
import { findInstalled } from "../../layers/Profile.ts"
import { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"
import { daemonClient } from "../support/daemon.ts"
import type { Check, Finding } from "./check.ts"

const subject = "daemon"

/** A daemon keeps the version and the PATH that it was started with. */
export const check: Check = () =>
  Effect.gen(function* () {
    const { call } = yield* daemonClient()
    const status = yield* call("_acpmux/status", {})
    const stale = (detail: string): Array<Finding> => [{ subject, state: "fault", detail, fix: "acpmux daemon stop" }]
    if (status.version !== version) return stale(`it runs version ${status.version}, and this is ${version}`)
    const installed = Object.keys(yield* findInstalled(yield* Processes, yield* Home))
    const known = yield* Effect.catchTag(call("_acpmux/harnesses", {}), "ConfigInvalid", () =>
      Effect.succeed(undefined),
    )
    const unseen = installed.filter((name) => known !== undefined && !Object.hasOwn(known.harnesses, name))
    if (unseen.length > 0) return stale(`its PATH lacks ${unseen.join(" and ")}, which this shell has`)
    const detail = `version ${version}, pid ${status.pid}, ${plural(status.sessions, "chat")}`
    return [{ subject, state: "ok", detail } satisfies Finding]
  }).pipe(Effect.catchAll(({ message }) => Effect.succeed([{ subject, state: "fault", detail: message } as const])))
