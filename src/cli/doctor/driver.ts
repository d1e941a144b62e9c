import { tmpdir } from "node:os"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { toolsOf } from "../../domain/computerTools.ts"
import type { Config } from "../../domain/config.ts"
import { plural } from "../../domain/text.ts"
import { cuaInstallCommand, findDriver, noDisplay } from "../../layers/consent/driver/findDriver.ts"
import { loadX11 } from "../../layers/consent/driver/x11.ts"
import { makeDriver } from "../../layers/consent/helper/Driver.ts"
import { consentFolder, stateFiles } from "../../layers/consent/store/stateFiles.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { daemonClient } from "../support/daemon.ts"
import type { Check, Finding } from "./check.ts"

/** It starts the driver and lists its tools, and calls none. */
const driver = Effect.fnUntraced(function* (config: Config) {
  const home = yield* Home
  const state = config.computerUse === undefined ? "missing" : "fault"
  const unusable = (detail: string, fix?: string): Array<Finding> => [
    { subject: "driver", state, detail, ...(fix && { fix }) },
  ]
  const found = yield* Effect.either(findDriver(config))
  if (Either.isLeft(found)) {
    return config.computerUse?.driver === undefined
      ? unusable("computer use needs @trycua/cua-driver, which is not installed", cuaInstallCommand(home))
      : unusable(found.left.message)
  }
  const { name, command, lacksDisplay } = found.right
  if (lacksDisplay) return [{ subject: "driver", state: "missing", detail: noDisplay } satisfies Finding]
  const started = yield* Effect.either((yield* makeDriver({ ...command, folder: tmpdir() }, () => {})).ready)
  if (Either.isLeft(started)) return unusable(started.left.message)
  if (command.env.DISPLAY && Either.isLeft(Either.try(loadX11)))
    return unusable("without libXtst, a revoke cannot release held keys", "sudo apt install libxtst6")
  const detail = `${name}, ${plural(toolsOf(started.right.inventory).length, "tool")}`
  return config.computerUse === undefined
    ? unusable(`${detail}. Chats get them once config.json has "computerUse": {}`)
    : [{ subject: "driver", state: "ok", detail } satisfies Finding]
}, Effect.scoped)

/** The files are read here too: a running daemon has yet to meet damage to the team's file. */
const store = Effect.gen(function* () {
  const subject = "consent"
  const folder = consentFolder(yield* Home)
  const rewrite = { fix: "acpmux host consent revoke" }
  const { problem } = yield* stateFiles(yield* FileSystem, folder).load
  if (problem !== undefined) {
    const mend = problem.reason === "storage.damaged" && rewrite
    return [{ subject, state: "fault", detail: problem.message, ...mend } satisfies Finding]
  }
  const { call } = yield* daemonClient()
  const status = yield* call("_acpmux/machine_consent_get", {})
  if (status.problem !== null)
    return [{ subject, state: "fault", detail: status.problem, ...rewrite } satisfies Finding]
  const { unreadableLines } = yield* call("_acpmux/machine_consent_log", { limit: Number.MAX_SAFE_INTEGER })
  if (!status.consentRequired && unreadableLines === 0) return []
  const standing = status.consentRequired
    ? `required${status.team === null ? "" : ` by ${status.team}`}`
    : "not required"
  // A crash can tear a line, and the log goes on after it.
  const torn =
    unreadableLines === 0 ? "" : `; ${plural(unreadableLines, "line")} of the logs in ${folder} cannot be read`
  return [{ subject, state: "ok", detail: standing + torn } satisfies Finding]
}).pipe(
  // A daemon that is away has a finding of its own.
  Effect.catchTag("DaemonUnreachable", () => Effect.succeed([])),
  Effect.catchAll(({ message }) => Effect.succeed([{ subject: "consent", state: "fault", detail: message } as const])),
)

export const check: Check = (config) => Effect.zipWith(driver(config), store, (first, second) => [...first, ...second])
