// What the daemon sends unasked, beside ACP's own `session/update` and `session/request_permission`.
import * as Schema from "effect/Schema"
import { PermissionRequest } from "../domain/acp.ts"
import { Event } from "../domain/events.ts"
import { Summary } from "../domain/summary.ts"

const Text = Schema.String

export const SessionChanged = Schema.Struct({
  sessionId: Text,
  kind: Text,
  recordKind: Text,
  seq: Schema.Int,
  session: Summary,
})
export type SessionChanged = typeof SessionChanged.Type

export const notifications = {
  "_acpmux/event": Event,
  "_acpmux/prompt_accepted": Schema.Struct({
    sessionId: Text,
    promptId: Text,
    turnId: Text,
    queued: Schema.Boolean,
    position: Schema.optional(Schema.Int),
    duplicate: Schema.optional(Schema.Boolean),
  }),
  "_acpmux/permission_pending": Schema.Struct({
    sessionId: Text,
    permissionId: Text,
    request: PermissionRequest,
    seq: Schema.Int,
    via: Schema.Literal("attach", "watch"),
  }),
  "_acpmux/session_changed": SessionChanged,
  "_acpmux/lagged": Schema.Struct({ dropped: Schema.Int, sessionId: Schema.optional(Text) }),
}
