import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Logger from "effect/Logger"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { digText } from "../../domain/json.ts"
import { errorText, jsonText } from "./output.ts"

export const ExitCode = { runtime: 1, usage: 2, timeout: 3, unknownSession: 4, denied: 5, interrupted: 130 } as const

/** A failure of the command itself. With an empty message it only sets the exit code. */
export class CliError extends Data.TaggedError("CliError")<{
  readonly message: string
  readonly exitCode?: number
  readonly reason?: string
  readonly retryable?: boolean
}> {}

export const usageError = (message: string): CliError => new CliError({ message, exitCode: ExitCode.usage })

interface Failure {
  readonly _tag: string
  readonly message: string
}

function exitCodeOf(failure: Failure): number {
  if (failure instanceof CliError) return failure.exitCode ?? ExitCode.runtime
  if (failure._tag === "SessionNotFound") return ExitCode.unknownSession
  if (failure._tag === "InvalidParams" || failure._tag === "AmbiguousSession") return ExitCode.usage
  return digText(failure, "reason") === "agent.start_timeout" ? ExitCode.timeout : ExitCode.runtime
}

/** After `--` it is an argument, such as a prompt. */
const wantsJson = (): boolean => process.argv.find((word) => word === "--json" || word === "--") === "--json"

function report(cause: Cause.Cause<Failure>): number {
  if (Cause.isInterruptedOnly(cause)) return ExitCode.interrupted
  const failure = Option.getOrElse(Cause.failureOption(cause), (): Failure => {
    const message = `this is a bug in acpmux: ${digText(Cause.squash(cause), "message") ?? Cause.pretty(cause)}`
    return new CliError({ message })
  })
  const message =
    failure._tag === "ConnectionLost" ? "the daemon went away. Run the command again to start it." : failure.message
  if (message === "") return exitCodeOf(failure)
  if (wantsJson()) {
    const retryable = failure instanceof CliError && failure.retryable === true
    process.stderr.write(`${jsonText({ error: { reason: digText(failure, "reason") ?? null, message, retryable } })}\n`)
  } else process.stderr.write(`${errorText(message)}\n`)
  return exitCodeOf(failure)
}

// stdout may carry ACP or MCP.
const toStderr = Logger.replace(Logger.defaultLogger, Logger.withConsoleError(Logger.logfmtLogger))

/** Runs a verb to its end. A signal interrupts it, so its finalizers run; `onSignal` is the exit code then. */
export function runVerb(
  verb: Effect.Effect<unknown, Failure, Scope.Scope>,
  { onSignal = ExitCode.interrupted }: { readonly onSignal?: number } = {},
): void {
  process.once("SIGHUP", () => process.emit("SIGTERM"))
  NodeRuntime.runMain(Effect.provide(Effect.scoped(verb), toStderr), {
    disableErrorReporting: true,
    disablePrettyLogger: true,
    teardown(exit) {
      const code = Exit.isSuccess(exit) ? 0 : report(exit.cause as Cause.Cause<Failure>)
      // Exiting at once would cut off what a pipe has not taken yet.
      // A write that failed is reported as an event of stdout, which comes first and sets its own exit code.
      process.stdout.write("", () => setImmediate(() => process.exit(code === ExitCode.interrupted ? onSignal : code)))
    },
  })
}
