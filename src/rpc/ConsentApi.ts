import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { AuditEntry, ConsentStatus, Grants, Label, Surface, TeamName, ToolUse } from "../domain/consent.ts"
import { longestGrantMs } from "../domain/surfaces.ts"
import { PersonRequired, StorageFailed } from "../domain/errors.ts"
import { Empty } from "./fields.ts"

/** Sent to each host with `{withdrawn: Surface[]}`, ahead of the write that records the change. */
export const consentChanged = "_acpmux/machine_consent_changed"

const ChangeError = Schema.Union(PersonRequired, StorageFailed)

export const ConsentApi = RpcGroup.make(
  Rpc.make("_acpmux/machine_consent_get", {
    payload: {
      call: Schema.optional(
        Schema.Struct({ id: Schema.Int, ...ToolUse.fields }).annotations({
          description: "From a host: the call that will run if this answer allows it",
        }),
      ),
    },
    success: ConsentStatus,
  }),
  Rpc.make("_acpmux/machine_consent_set", {
    payload: {
      surface: Surface,
      granted: Schema.Boolean,
      forMs: Schema.optional(
        Schema.Union(Schema.Int.pipe(Schema.between(1, longestGrantMs)), Schema.Literal("until_revoked")).annotations({
          description: "How long a grant lasts: 12 hours by default",
        }),
      ),
    },
    success: Schema.Struct({ consent: Grants }),
    error: ChangeError,
  }),
  Rpc.make("_acpmux/machine_consent_refused", {
    payload: { surface: Surface, tool: Schema.optional(Label), caller: Schema.optional(Label) },
    success: Schema.Struct({ recorded: Schema.Literal(true) }),
    error: StorageFailed,
  }),
  Rpc.make("_acpmux/machine_consent_log", {
    payload: { limit: Schema.optional(Schema.Int.pipe(Schema.positive())) },
    success: Schema.Struct({ entries: Schema.Array(AuditEntry), unreadableLines: Schema.Int }),
    error: StorageFailed,
  }),
  Rpc.make("_acpmux/machine_join", { payload: { team: TeamName }, success: ConsentStatus, error: ChangeError }),
  Rpc.make("_acpmux/machine_leave", { payload: Empty, success: ConsentStatus, error: ChangeError }),
  Rpc.make("_acpmux/machine_host", { payload: Empty, success: Empty, error: PersonRequired }),
  Rpc.make("_acpmux/machine_call_ended", {
    payload: { id: Schema.Int, stopped: Schema.Boolean },
    success: Empty,
  }),
)
