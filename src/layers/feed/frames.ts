// The notifications that records become.
import { promptOfRecord } from "../../domain/activity.ts"
import { fitForWire, isUpdate, kindFilter, type Logged } from "../../domain/events.ts"
import { dig, isObject } from "../../domain/json.ts"
import { notification } from "../../rpc/wire/peer.ts"
import type { Interest } from "../../services/Feed.ts"

export type Framer = (records: Iterable<Logged>) => Array<string>

/** The stored line is passed on as it is. The id comes last, so that no key in the line can override it. */
const eventFrame = (sessionId: string, record: Logged): string =>
  `{"jsonrpc":"2.0","method":"_acpmux/event","params":${fitForWire(record).line.slice(0, -1)},"sessionId":"${sessionId}"}}`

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

export function liveFramer(sessionId: string, { style, kinds }: Interest): Framer {
  const matches = kindFilter(kinds)
  return (records) => {
    const frames: Array<string> = []
    for (const record of records) {
      if (record.dir === "mux" || style === "events") {
        if (matches(record)) frames.push(eventFrame(sessionId, record))
      } else if (isUpdate(record)) frames.push(...updateFrames(sessionId, record))
      if (record.dir === "mux" && record.kind === "permission_request") {
        frames.push(pendingFrame(sessionId, record, "attach"))
      }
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
      if (record.dir !== "mux" || record.kind !== "user_message") return []
      const kind = "user_message_chunk"
      const _meta = { acpmux: { seq: record.seq, at: record.at, kind, replay: true } }
      return promptOfRecord(record.msg).map((content) =>
        notification("session/update", { sessionId, update: { sessionUpdate: kind, content }, _meta }),
      )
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
