import { basename, join } from "node:path"
import * as Effect from "effect/Effect"
import { shellQuote } from "../../domain/text.ts"
import { DaemonApi } from "../../rpc/DaemonApi.ts"
import type { Damage } from "../../services/Chats.ts"
import { Home } from "../../services/Home.ts"
import { daemonClient } from "../support/daemon.ts"
import type { Check, Finding } from "./check.ts"

const subject = "storage"

function findingFor(home: string, { path, problem, isSetAside }: Damage): Finding {
  const detail = problem.includes(path) ? problem : `${problem}: ${path}`
  // Nothing is deleted: what is moved out of the way can still be mended by hand and moved back.
  const shelf = shellQuote(join(home, "damaged", basename(join(path, ".."))))
  const fix = `mkdir -p ${shelf} && mv ${shellQuote(path)} ${shelf}`
  const isOursToMove = isSetAside || /is damaged|is missing|names another/.test(problem)
  return { subject, state: "fault", detail, ...(isOursToMove && { fix }) }
}

/** The daemon reads every chat's log to its end for this. One that does not start has its own finding. */
export const check: Check = () =>
  Effect.gen(function* () {
    const { directory } = yield* Home
    const { call } = yield* daemonClient(DaemonApi)
    const { damaged } = yield* call("_acpmux/damage", {})
    const whole: Finding = { subject, state: "ok", detail: `all of ${directory} can be read` }
    return damaged.length === 0 ? [whole] : damaged.map((damage) => findingFor(directory, damage))
  }).pipe(
    Effect.catchTag("DaemonUnreachable", () => Effect.succeed([])),
    Effect.catchAll(({ message }) => Effect.succeed([{ subject, state: "fault", detail: message } as const])),
  )
