// The standard ACP methods. Toward its clients the daemon is an agent.
import * as Rpc from "@effect/rpc/Rpc"
import * as RpcGroup from "@effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"
import { ConfigOptions, Modes, OptionValue, Prompt } from "../domain/acp.ts"
import { Env } from "../domain/config.ts"
import { ChatError } from "../domain/errors.ts"
import { JsonObject, maybe } from "../domain/decode.ts"
import { PolicyInput } from "../domain/policySchema.ts"
import { Summary } from "../domain/summary.ts"
import { PromptResult } from "../domain/turn.ts"
import { Empty, extension, session } from "./fields.ts"

const Text = Schema.String
const Texts = Schema.Array(Text)
const error = ChatError

const choices = {
  harness: maybe(Text),
  name: maybe(Text),
  policy: maybe(PolicyInput),
  preset: maybe(Text),
  model: maybe(Text),
  effort: maybe(Text),
}

const summary = Schema.Struct({ acpmux: Summary })
const opened = { modes: Schema.NullOr(Modes), configOptions: Schema.NullOr(ConfigOptions), _meta: summary }
const reopen = {
  payload: { ...session, mcpServers: maybe(Schema.Array(JsonObject)) },
  success: Schema.Struct(opened),
  error,
}

export const AcpApi = RpcGroup.make(
  Rpc.make("initialize", {
    payload: { protocolVersion: maybe(Schema.Number), clientInfo: maybe(Schema.Struct({ name: maybe(Text) })) },
    success: Schema.Struct({
      protocolVersion: Schema.Number,
      agentInfo: Schema.Struct({ name: Text, title: Text, version: Text }),
      authMethods: Schema.Array(JsonObject),
      agentCapabilities: JsonObject,
      _meta: Schema.Struct({
        acpmux: Schema.Struct({
          version: Text,
          build: Text,
          origin: Schema.Literal("local", "peer", "remote"),
          extensions: Texts,
          operations: Texts,
          handoff: Schema.Struct({ maxCapsuleBytes: Schema.Int }),
          trustGate: Schema.Boolean,
          features: Texts,
          capabilities: Texts,
        }),
      }),
    }),
  }),
  Rpc.make("session/new", {
    payload: {
      cwd: Text,
      mcpServers: maybe(Schema.Array(JsonObject)),
      ...choices,
      _meta: extension({ ...choices, env: maybe(Env) }),
    },
    success: Schema.Struct({ sessionId: Text, ...opened }),
    error,
  }),
  Rpc.make("session/load", reopen),
  Rpc.make("session/resume", reopen),
  Rpc.make("session/list", {
    payload: { cwd: maybe(Text), cursor: maybe(Text) },
    success: Schema.Struct({
      sessions: Schema.Array(
        Schema.Struct({ sessionId: Text, cwd: Text, title: Text, updatedAt: Text, _meta: summary }),
      ),
      nextCursor: Schema.optional(Text),
    }),
    error,
  }),
  Rpc.make("session/prompt", {
    payload: {
      ...session,
      prompt: maybe(Prompt),
      text: maybe(Text),
      _meta: extension({
        promptId: maybe(Schema.NonEmptyString.pipe(Schema.maxLength(256))),
        resend: maybe(Schema.Boolean),
      }),
    },
    success: PromptResult,
    error,
  }),
  Rpc.make("session/cancel", { payload: session, success: Empty, error }),
  Rpc.make("session/set_mode", { payload: { ...session, modeId: Text }, success: Empty, error }),
  Rpc.make("session/set_config_option", {
    payload: { ...session, configId: Text, value: OptionValue },
    success: Schema.Struct({ configOptions: ConfigOptions }),
    error,
  }),
  Rpc.make("session/close", { payload: session, success: Empty, error }),
  Rpc.make("session/delete", { payload: session, success: Empty, error }),
)
