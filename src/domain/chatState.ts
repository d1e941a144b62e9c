// A chat's state is a fold over its log. The same fold runs live and after a restart.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Mutable } from "effect/Types"
import { ConfigOptions } from "./acp.ts"
import { chunkText, updateOf } from "./content.ts"
import { type Activity, applyToActivity, isSettled, noActivity } from "./activity.ts"
import { ChatFrozen } from "./errors.ts"
import type { LogRecord } from "./events.ts"
import { dig, digText, isObject } from "./json.ts"
import { type SessionFile, withMode, withOptions } from "./sessionFile.ts"
import type { LastTurn, Status } from "./summary.ts"
import { abbreviate } from "./text.ts"

export interface ChatState extends Activity {
  readonly file: SessionFile
}

export const initialState = (file: SessionFile): ChatState => ({ ...noActivity, file })

export const lastSeqOf = ({ file }: ChatState): number => file.lastSeq ?? 0

export function statusOf({ file, turn, pending }: ChatState): Status {
  if (pending.length > 0) return "waiting"
  return turn === null ? file.status : "running"
}

export const requireUnfrozen = ({ file, moving }: ChatState): Either.Either<void, ChatFrozen> => {
  if (file.movedTo !== undefined) {
    const message = `${file.name} has moved to another daemon, and this copy is read-only. See where: acpmux show ${file.name}`
    return Either.left(new ChatFrozen({ reason: "transfer.moved", message, movedTo: file.movedTo }))
  }
  if (moving === null) return Either.void
  const message = `${file.name} is being moved. Wait, or run the same acpmux transfer command again to settle the move.`
  return Either.left(new ChatFrozen({ reason: "transfer.moving", message, transferId: moving.transferId }))
}

const previewLength = 200
const isConfigOptions = Schema.is(ConfigOptions)

function applyUpdate(file: Mutable<SessionFile>, { kind, msg }: LogRecord): void {
  const update = updateOf(msg)
  switch (kind) {
    case "agent_message_chunk":
      if ((file.preview ?? "").length < previewLength) {
        file.preview = ((file.preview ?? "") + chunkText(msg)).slice(0, previewLength)
      }
      return
    case "current_mode_update": {
      const mode = digText(update, "currentModeId")
      if (mode !== undefined) Object.assign(file, withMode(file, mode))
      return
    }
    case "config_option_update": {
      const options = dig(update, "configOptions")
      if (isConfigOptions(options)) Object.assign(file, withOptions(file, options))
      return
    }
    case "usage_update":
      file.usage = { used: dig(update, "used"), size: dig(update, "size"), cost: dig(update, "cost") }
      return
    case "session_info_update": {
      const title = digText(update, "title")
      if (title !== undefined) file.title = abbreviate(title, previewLength)
    }
  }
}

/** The fields of session.json that each kind of record sets from its `msg`. A null clears the field. */
const settings: Readonly<Record<string, Readonly<Record<string, keyof SessionFile>>>> = {
  renamed: { name: "name" },
  tags: { tags: "tags" },
  policy: { policy: "permissionPolicy" },
  rules: { rules: "permissionRules" },
  status: { status: "status" },
  mode: { modeId: "modeRequest" },
  model: { model: "modelRequest" },
  config: { optionRequests: "optionRequests", configOptions: "configOptions", modes: "modes", models: "models" },
  claimed: { remoteOrigin: "remoteOrigin" },
  resumed: {
    agentSessionId: "agentSessionId",
    blank: "agentIsBlank",
    modes: "modes",
    configOptions: "configOptions",
    models: "models",
    agentInfo: "agentInfo",
    agentCapabilities: "agentCapabilities",
  },
}

const statusAfter: Readonly<Record<string, Status>> = {
  resumed: "ready",
  stopped: "idle",
  exited: "disconnected",
  reopened: "idle",
  transferred: "closed",
}

function applyRecord(file: Mutable<SessionFile>, { kind, msg, at }: LogRecord): void {
  for (const [key, field] of Object.entries(settings[kind] ?? {})) {
    if (msg[key] !== undefined) Object.assign(file, { [field]: msg[key] ?? undefined })
  }
  if (file.status !== "closed" || kind === "reopened") file.status = statusAfter[kind] ?? file.status
  switch (kind) {
    case "user_message":
      file.lastPrompt = abbreviate(digText(msg, "text") ?? "", previewLength)
      file.title ??= file.lastPrompt
      file.preview = undefined
      file.turnCount = (file.turnCount ?? 0) + 1
      file.recentPromptIds = [...(file.recentPromptIds ?? []).slice(-63), digText(msg, "promptId") ?? ""]
      return
    case "turn_started":
      file.agentIsBlank = false
      return
    case "turn_result": {
      const { turnId, promptId, status, stopReason, errorText, detail } = msg
      file.lastTurn = { turnId, promptId, status, stopReason, errorText, detail, endedAt: at } as LastTurn
      file.unread = msg.unread === true
      return
    }
    case "remote_control_ended":
    case "remote_control_restored":
      file.remoteControlEnded = kind === "remote_control_ended"
      return
    case "transfer_out":
      if (typeof msg.epoch === "number") file.epoch = msg.epoch
      return
    case "transferred":
      file.movedTo = isObject(msg.to) ? msg.to : {}
      file.composerDraft = undefined
  }
}

/**
 * Records up to the file's `lastSeq` are already in it, and only rebuild the activity.
 * That is what keeps an imported log from setting a policy or a mode.
 */
export function fold(state: ChatState, records: Iterable<LogRecord>): ChatState {
  const file: Mutable<SessionFile> = { ...state.file }
  let activity: Activity = state
  for (const record of records) {
    activity = applyToActivity(activity, record)
    if (record.seq <= (file.lastSeq ?? 0)) continue
    file.lastSeq = record.seq
    file.updatedAt = record.at
    if (record.dir === "mux") applyRecord(file, record)
    else if (record.dir === "in") applyUpdate(file, record)
    if (isSettled(activity)) file.settledSeq = record.seq
  }
  return { ...activity, file }
}
