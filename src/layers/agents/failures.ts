// What went wrong with an agent, in words that name the fix.
import { AgentFailed } from "../../domain/errors.ts"
import { Code, type RpcFailure } from "../../domain/jsonRpc.ts"
import { digText } from "../../domain/json.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { abbreviate, shellQuote } from "../../domain/text.ts"
import { isUsageLimit } from "../../domain/usageLimit.ts"
import type { ProfileTable } from "../../harness/profiles.ts"
import { harnessOf, meansInUse } from "../../harness/registry.ts"
import type { ExitStatus, SpawnFailed } from "../../services/Processes.ts"

/** Both adapters use this code, which stable ACP does not have. */
const quotaExceeded = -32003

export function answerFailure(
  table: ProfileTable,
  file: SessionFile,
  { code, message, data }: RpcFailure,
): AgentFailed {
  const detail = typeof data === "string" ? data : (digText(data, "message") ?? digText(data, "details"))
  const whole = detail === undefined || message.includes(detail) ? message : `${message}: ${detail}`
  const said = abbreviate(whole.replace(/^Internal error: /, ""), 1000)
  if (meansInUse(digText(data, "reason"))) {
    const advice = `${file.harness} has this chat open in another program. Close it there, then try again.`
    return new AgentFailed({ reason: "agent.session_in_use", message: advice })
  }
  if (code === quotaExceeded || isUsageLimit(`${message} ${JSON.stringify(data)}`)) {
    const other = table.profiles.find(({ family, kind }) => family !== file.family && kind !== "terminal")?.name
    const command = `acpmux continue ${file.name} --to ${shellQuote(other ?? "HARNESS")} --start`
    const advice = `${file.harness} hit a usage limit: ${said}\nCarry on with another agent: ${command}`
    return new AgentFailed({ reason: "agent.usage_limit", message: advice })
  }
  if (code === Code.refused && /auth|log.?in|api.?key|credential/i.test(said)) {
    const login = harnessOf(file.family)?.loginCommand
    const advice = `${file.harness} is not logged in: ${said}\n${login ? `Log in with: ${login}` : "Log in with its own CLI."}`
    return new AgentFailed({ reason: "agent.auth_required", message: advice })
  }
  return new AgentFailed({ reason: "agent.error", message: `${file.harness} answered with an error: ${said}` })
}

export function spawnFailure(file: SessionFile, program: string, { code, message }: SpawnFailed): AgentFailed {
  if (code !== "ENOENT") {
    return new AgentFailed({
      reason: "agent.start_failed",
      message: `${file.harness} could not be started: ${message}`,
    })
  }
  const install = harnessOf(file.family)?.installCommand
  const fix = install ? `Install it with: ${install}` : `Check harnesses.${file.harness}.argv in config.json.`
  return new AgentFailed({ reason: "agent.not_installed", message: `${program} was not found. ${fix}` })
}

export const withLastWords = (message: string, lastWords: string): string =>
  lastWords.trim() === "" ? message : `${message} Its last output:\n${lastWords.trim()}`

export const describeExit = (status: ExitStatus | undefined): string =>
  status === undefined
    ? "closed its output"
    : status.signal === null
      ? `exited with code ${status.code}`
      : `was killed by ${status.signal}`
