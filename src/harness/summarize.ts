// A chat's state as clients see it.
import { promptText } from "../domain/content.ts"
import { type ChatState, lastSeqOf, statusOf } from "../domain/chatState.ts"
import { own } from "../domain/json.ts"
import { liveTags, modelOf, modeOf, type SessionFile } from "../domain/sessionFile.ts"
import type { Detail, Enforcement, Summary } from "../domain/summary.ts"
import { abbreviate } from "../domain/text.ts"
import { permitOf } from "./asking.ts"
import { guardedFamily, type ProfileTable } from "./profiles.ts"
import { harnessOf } from "./registry.ts"

export function enforcementOf(table: ProfileTable, file: SessionFile): Enforcement {
  const mode = modeOf(file)
  const unasked = mode === undefined ? undefined : own(harnessOf(guardedFamily(table, file))?.modes, mode)?.unasked
  const detail = mode === undefined ? null : `mode ${mode}${unasked === undefined ? "" : `: ${unasked} unasked`}`
  return { policy: permitOf(table, file).policy, label: "native_policy", isolation: "unverified", detail }
}

export function summarize(table: ProfileTable, state: ChatState, attached: number, now: number): Summary {
  const { file, turn, queue } = state
  return {
    sessionId: file.id,
    name: file.name,
    harness: file.harness,
    family: file.family ?? file.harness,
    cwd: file.cwd,
    status: statusOf(state),
    stateSeq: lastSeqOf(state),
    unread: file.unread ?? false,
    attached,
    pendingPermissions: state.pending.length,
    queued: queue.length,
    turnCount: file.turnCount ?? 0,
    lastSeq: lastSeqOf(state),
    title: file.title ?? null,
    lastPrompt: file.lastPrompt ?? null,
    preview: file.preview ?? null,
    model: modelOf(file) ?? null,
    currentModeId: modeOf(file) ?? null,
    agentSessionId: file.agentSessionId ?? null,
    policy: file.permissionPolicy ?? null,
    rules: file.permissionRules !== undefined,
    remoteOrigin: file.remoteOrigin ?? false,
    tags: liveTags(file, now),
    createdAt: file.createdAt,
    updatedAt: file.updatedAt,
    queue: queue.map(({ promptId, turnId, client, prompt, queuedAt, held }) => ({
      promptId,
      turnId,
      client,
      prompt: abbreviate(promptText(prompt), 200),
      queuedAt,
      held,
    })),
    turn: turn && (({ control: _control, ...shown }) => shown)(turn),
    lastTurn: file.lastTurn ?? null,
    enforcement: enforcementOf(table, file),
    moving: state.moving?.transferId ?? null,
    movedTo: file.movedTo ?? null,
  }
}

export const withDetail = (summary: Summary, { file, pending }: ChatState): Detail => ({
  ...summary,
  modes: file.modes ?? null,
  configOptions: file.configOptions ?? null,
  models: file.models ?? null,
  agentInfo: file.agentInfo ?? null,
  agentCapabilities: file.agentCapabilities ?? null,
  usage: file.usage ?? null,
  pending: pending.map(({ permissionId, request }) => ({ permissionId, request })),
  rulesJson: file.permissionRules ?? null,
})
