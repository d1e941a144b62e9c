import * as Effect from "effect/Effect"
import { shellQuote } from "../../domain/text.ts"
import type { Damage } from "../../services/Chats.ts"
import { daemonClient } from "../support/daemon.ts"
import type { Check, Finding } from "./check.ts"

const subject = "storage"

const findingFor = ({ path, problem, isSetAside }: Damage): Finding => ({
  subject,
  state: "fault",
  detail: isSetAside || problem.includes(path) ? problem : `${path}: ${problem}`,
  ...(isSetAside && { fix: `rm ${shellQuote(path)}` }),
})

/** The daemon reads every chat's log to its end for this. One that does not start has its own finding. */
export const check: Check = () =>
  Effect.gen(function* () {
    const { call } = yield* daemonClient()
    const { damaged } = yield* call("_acpmux/damage", {})
    const whole: Finding = { subject, state: "ok", detail: "every chat and handoff can be read" }
    return damaged.length === 0 ? [whole] : damaged.map(findingFor)
  }).pipe(
    Effect.catchTag("DaemonUnreachable", () => Effect.succeed([])),
    Effect.catchAll(({ message }) => Effect.succeed([{ subject, state: "fault", detail: message } as const])),
  )
