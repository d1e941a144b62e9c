// A refusal's fields travel as the JSON-RPC error's `data`. Reasons are unique, so the client finds the class again.
import * as Schema from "effect/Schema"
import { Code } from "./jsonRpc.ts"

export interface Refusal {
  readonly _tag: string
  readonly code: number
  readonly message: string
  readonly reason?: string
}

export class InvalidParams extends Schema.TaggedError<InvalidParams>()("InvalidParams", { message: Schema.String }) {
  readonly code: number = Code.invalidParams
}

export class SessionNotFound extends Schema.TaggedError<SessionNotFound>()("SessionNotFound", {
  reason: Schema.tag("session_not_found"),
  message: Schema.String,
}) {
  readonly code: number = Code.notFound
}

export class AmbiguousSession extends Schema.TaggedError<AmbiguousSession>()("AmbiguousSession", {
  reason: Schema.tag("ambiguous_session"),
  message: Schema.String,
}) {
  readonly code: number = Code.invalidParams
}

export class CursorFuture extends Schema.TaggedError<CursorFuture>()("CursorFuture", {
  reason: Schema.tag("cursor_future"),
  message: Schema.String,
}) {
  readonly code: number = Code.invalidParams
}

export class StorageFailed extends Schema.TaggedError<StorageFailed>()("StorageFailed", {
  reason: Schema.Literal("storage.failed", "storage.damaged", "storage.newer_format"),
  message: Schema.String,
}) {
  readonly code: number = Code.internal
}

export const storageFailed = ({ message }: { readonly message: string }): StorageFailed =>
  new StorageFailed({ reason: "storage.failed", message })

export class ConfigInvalid extends Schema.TaggedError<ConfigInvalid>()("ConfigInvalid", {
  reason: Schema.tag("config.invalid"),
  message: Schema.String,
}) {
  readonly code: number = Code.refused
}

export class HarnessUnavailable extends Schema.TaggedError<HarnessUnavailable>()("HarnessUnavailable", {
  reason: Schema.tag("harness.unavailable"),
  message: Schema.String,
}) {
  readonly code: number = Code.invalidParams
}

export class AgentFailed extends Schema.TaggedError<AgentFailed>()("AgentFailed", {
  reason: Schema.Literal(
    "agent.not_installed",
    "agent.auth_required",
    "agent.usage_limit",
    "agent.start_failed",
    "agent.start_timeout",
    "agent.session_in_use",
    "agent.mode_unverified",
    "agent.sandbox_unavailable",
    "agent.exited",
    "agent.error",
  ),
  message: Schema.String,
}) {
  /** To an ACP client -32000 means "log in", so no other agent failure may use it. */
  get code(): number {
    return this.reason === "agent.auth_required" ? Code.refused : Code.internal
  }
}

export class PersonRequired extends Schema.TaggedError<PersonRequired>()("PersonRequired", {
  reason: Schema.tag("permission.person_required"),
  message: Schema.String,
}) {
  readonly code: number = Code.refused
}

export class RemoteRefused extends Schema.TaggedError<RemoteRefused>()("RemoteRefused", {
  reason: Schema.Literal(
    "remote.local_claude_session",
    "remote.mode_left_asking_table",
    "remote.mode_not_asking",
    "remote.harness_grant",
    "remote.policy_not_asking",
    "remote.lasting_grant_refused",
    "remote.local_only",
  ),
  message: Schema.String,
  mode: Schema.optional(Schema.NullOr(Schema.String)),
  harness: Schema.optional(Schema.String),
  family: Schema.optional(Schema.String),
  policy: Schema.optional(Schema.String),
  rules: Schema.optional(Schema.Unknown),
}) {
  get code(): number {
    return this.reason === "remote.lasting_grant_refused" ? Code.invalidParams : Code.refused
  }
}

export class TrustRequired extends Schema.TaggedError<TrustRequired>()("TrustRequired", {
  reason: Schema.Literal("trust.pending", "trust.untrusted"),
  message: Schema.String,
  cwd: Schema.String,
}) {
  readonly code: number = Code.invalidParams
}

export class PermissionRefused extends Schema.TaggedError<PermissionRefused>()("PermissionRefused", {
  reason: Schema.Literal("permission.not_pending", "policy_changed"),
  message: Schema.String,
}) {
  get code(): number {
    return this.reason === "policy_changed" ? Code.refused : Code.notFound
  }
}

export class LimitExceeded extends Schema.TaggedError<LimitExceeded>()("LimitExceeded", {
  reason: Schema.Literal("message.too_large", "queue.full"),
  message: Schema.String,
  limit: Schema.Number,
  bytes: Schema.optional(Schema.Number),
}) {
  readonly code: number = Code.refused
}

/** The chat is in a move, or has moved away. */
export class ChatFrozen extends Schema.TaggedError<ChatFrozen>()("ChatFrozen", {
  reason: Schema.Literal("transfer.moving", "transfer.moved"),
  message: Schema.String,
  transferId: Schema.optional(Schema.String),
  movedTo: Schema.optional(Schema.Unknown),
}) {
  readonly code: number = Code.refused
}

export const LookupError = Schema.Union(SessionNotFound, AmbiguousSession, StorageFailed)
export type LookupError = typeof LookupError.Type

export const LaunchError = Schema.Union(AgentFailed, HarnessUnavailable, ConfigInvalid, StorageFailed, ChatFrozen)
export type LaunchError = typeof LaunchError.Type

export const AccessError = Schema.Union(PersonRequired, RemoteRefused, TrustRequired)
export type AccessError = typeof AccessError.Type

/** All that can go wrong when acting on a chat. */
export const ChatError = Schema.Union(LookupError, LaunchError, AccessError, LimitExceeded, InvalidParams)
export type ChatError = typeof ChatError.Type
