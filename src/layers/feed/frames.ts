// The notifications that records become.
import { textBlock } from "../../domain/content.ts"
import { promptOfRecord } from "../../domain/activity.ts"
import { fitForWire, isUpdate, kindFilter, type Logged } from "../../domain/events.ts"
import { dig, digText, isObject, type JsonObject } from "../../domain/json.ts"
import { notification } from "../../rpc/wire/peer.ts"
import type { Interest } from "../../services/Feed.ts"

export type Framer = (records: Iterable<Logged>) => Array<string>

/**
 * The stored line is passed on as it is. The id comes last, so that no key in the line can override it.
 * JSON allows a carriage return between values, where many clients would see the start of another message.
 */
function eventFrame(sessionId: string, record: Logged): string {
  const fields = fitForWire(record).line.slice(0, -1).replaceAll("\r", " ")
  return `{"jsonrpc":"2.0","method":"_acpmux/event","params":${fields},"sessionId":"${sessionId}"}}`
}

function updateFrames(sessionId: string, record: Logged, replay?: true): Array<string> {
  const { seq, at, kind, msg } = fitForWire(record)
  const update = dig(msg.params, "update")
  const meta = dig(msg.params, "_meta")
  const _meta = { ...(isObject(meta) ? meta : {}), acpmux: { seq, at, kind, replay } }
  return update === undefined ? [] : [notification("session/update", { sessionId, update, _meta })]
}

export const pendingFrame = (sessionId: string, { msg, seq }: Logged, via: "attach" | "watch"): string =>
  notification("_acpmux/permission_pending", {
    sessionId,
    permissionId: msg.permissionId,
    request: msg.request,
    seq,
    via,
  })

/** Updates that stand for one of acpmux's own records. */
function ownUpdates(sessionId: string, { seq, at }: Logged, updates: ReadonlyArray<JsonObject>, replay?: true) {
  return updates.map((update) =>
    notification("session/update", {
      sessionId,
      update,
      _meta: { acpmux: { seq, at, kind: update.sessionUpdate, replay } },
    }),
  )
}

const promptUpdates = ({ msg }: Logged): Array<JsonObject> =>
  promptOfRecord(msg).map((content) => ({ sessionUpdate: "user_message_chunk", content }))

const remark = (text: string): Array<JsonObject> => [
  { sessionUpdate: "agent_message_chunk", content: textBlock(`(acpmux: ${text})\n\n`) },
]

/** A plain ACP client reads no `_acpmux/event`, yet must hear what others did to its chat. */
function inAcpTerms(record: Logged, ownPrompts: ReadonlySet<unknown>): Array<JsonObject> {
  const { kind, msg } = record
  switch (kind) {
    case "user_message":
      return ownPrompts.has(msg.promptId) ? [] : promptUpdates(record)
    case "config":
    case "resumed": {
      const currentModeId = digText(msg, "modes", "currentModeId")
      const { configOptions } = msg
      return [
        ...(currentModeId === undefined ? [] : [{ sessionUpdate: "current_mode_update", currentModeId }]),
        ...(Array.isArray(configOptions) ? [{ sessionUpdate: "config_option_update", configOptions }] : []),
      ]
    }
    case "resume_failed":
      return remark("the agent could not load this chat, so it starts afresh and is told the chat so far.")
    case "setting_failed":
      return remark(digText(msg, "error") ?? "")
    default:
      return []
  }
}

/** `ownPrompts` holds the ids of the prompts that this client sent, and so shows already. */
export function liveFramer(sessionId: string, { style, kinds }: Interest, ownPrompts: ReadonlySet<unknown>): Framer {
  const matches = kindFilter(kinds)
  return (records) => {
    const frames: Array<string> = []
    for (const record of records) {
      if (record.dir === "mux" || style === "events") {
        if (matches(record)) frames.push(eventFrame(sessionId, record))
      } else if (isUpdate(record)) frames.push(...updateFrames(sessionId, record))
      if (record.dir !== "mux") continue
      if (style === "acp") frames.push(...ownUpdates(sessionId, record, inAcpTerms(record, ownPrompts)))
      if (record.kind === "permission_request") frames.push(pendingFrame(sessionId, record, "attach"))
    }
    return frames
  }
}

/** History, as ACP's `session/load` tells it. */
export const replayFramer =
  (sessionId: string): Framer =>
  (records) =>
    [...records].flatMap((record) => {
      if (isUpdate(record)) return updateFrames(sessionId, record, true)
      const isPrompt = record.dir === "mux" && record.kind === "user_message"
      return isPrompt ? ownUpdates(sessionId, record, promptUpdates(record), true) : []
    })

const changeKinds: Readonly<Record<string, string>> = {
  queued: "queue",
  queue_updated: "queue",
  dequeued: "queue",
  queue_removed: "queue",
  queue_order: "queue",
  queue_paused: "queue",
  queue_resumed: "queue",
  permission_decision: "permission_resolved",
}

export const changeKindOf = (recordKind: string): string => changeKinds[recordKind] ?? recordKind
