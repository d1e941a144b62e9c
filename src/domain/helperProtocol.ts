// What the bridge, the helper and the host say to each other: one JSON object a line, and no JSON-RPC.
import * as Data from "effect/Data"
import * as Schema from "effect/Schema"
import { Env } from "./config.ts"
import type { Surface } from "./consent.ts"

export const helperProtocol = 1
export const gateCapability = "machine-consent-gate-v1"

export const maxOpenRequests = 64
export const tooManyOpen = `at most ${maxOpenRequests} requests may be open at once`

export const AbsolutePath = Schema.String.pipe(Schema.startsWith("/"))

export const Secret = Schema.String.pipe(
  Schema.pattern(/^(?:[0-9a-f]{2}){16,512}$/i, { message: () => "Expected at least 16 bytes in hex" }),
  // The default message for a wrong type quotes the value.
  Schema.annotations({ message: () => ({ message: "Expected at least 16 bytes in hex", override: true }) }),
)

/** `endpoint.json`: where a bridge finds the helper. */
export const Endpoint = Schema.Struct({
  protocol: Schema.Literal(helperProtocol),
  socket: AbsolutePath,
  secret: Secret,
})
export type Endpoint = typeof Endpoint.Type

export const DriverCommand = Schema.Struct({
  argv: Schema.NonEmptyArray(Schema.String),
  env: Env,
  /** Each start gets a new working folder inside this one. */
  folder: AbsolutePath,
})
export type DriverCommand = typeof DriverCommand.Type

/** The host's first line on the helper's stdin. Without a sound host socket and secret, every call is refused. */
export const Configure = Schema.Struct({
  socket: AbsolutePath,
  secret: Secret,
  host_socket: Schema.optional(Schema.Unknown),
  host_secret: Schema.optional(Schema.Unknown),
  driver: Schema.optional(DriverCommand),
  /** Admit only descendants of a daemon named by `register_acpmux`. */
  chats_only: Schema.optional(Schema.Boolean),
})
export type Configure = typeof Configure.Type

export class PeerRefused extends Data.TaggedError("PeerRefused")<{
  readonly reason: "host_unverified" | "foreign_user" | "outside_acpmux_tree" | "missing_secret" | "wrong_secret"
}> {}

export class ConsentRequired extends Data.TaggedError("ConsentRequired")<{
  readonly surface: Surface
  readonly hasHost: boolean
  /** The call had begun. */
  readonly wasStopped?: boolean
}> {
  override get message(): string {
    if (this.wasStopped) return `consent_required: ${this.surface} was withdrawn, and the tool was stopped part way`
    return this.hasHost
      ? `consent_required: ${this.surface} is not allowed here`
      : "consent_required (host_unverified): no verified host"
  }
}

export class DriverFailed extends Data.TaggedError("DriverFailed")<{ readonly message: string }> {}
