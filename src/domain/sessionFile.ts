import * as Schema from "effect/Schema"
import { ConfigOptions, Modes, OptionValue } from "./acp.ts"
import { Env } from "./config.ts"
import { digText } from "./json.ts"
import { JsonObject, maybe } from "./decode.ts"
import { PolicyInput, Rules } from "./policySchema.ts"
import { LastTurn, Status } from "./summary.ts"

export const sessionSchema = "acpmux.session.v1"

/** A chat's settings and counters as of record `lastSeq`. The log after that record brings them up to date. */
export const SessionFile = Schema.Struct({
  schema: Schema.Literal(sessionSchema),
  id: Schema.String,
  name: Schema.String,
  harness: Schema.String,
  cwd: Schema.String,
  status: Status,
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
  lastSeq: maybe(Schema.Int),
  /** No turn, queued prompt, permission request or move was open after this record. They are rebuilt from there. */
  settledSeq: maybe(Schema.Int),
  family: maybe(Schema.String),
  preset: maybe(Schema.String),
  sessionEnv: maybe(Env),
  mcpServers: maybe(Schema.Array(JsonObject)),
  modelRequest: maybe(Schema.String),
  effortRequest: maybe(Schema.String),
  /** The mode that a client chose. Without one the agent is put in its narrowest working mode. */
  modeRequest: maybe(Schema.String),
  /** Other options that a client chose, set again whenever the agent starts. */
  optionRequests: maybe(Schema.Record({ key: Schema.String, value: OptionValue })),
  agentSessionId: maybe(Schema.String),
  /** The agent's session was never prompted: it has no store to load and knows nothing of earlier turns. */
  agentIsBlank: maybe(Schema.Boolean),
  modes: maybe(Modes),
  configOptions: maybe(ConfigOptions),
  models: maybe(JsonObject),
  agentInfo: maybe(JsonObject),
  agentCapabilities: maybe(JsonObject),
  permissionPolicy: maybe(PolicyInput),
  permissionRules: maybe(Rules),
  remoteOrigin: maybe(Schema.Boolean),
  /** The mode once left the asking table, and no local client has set an asking one since. */
  remoteControlEnded: maybe(Schema.Boolean),
  title: maybe(Schema.String),
  lastPrompt: maybe(Schema.String),
  preview: maybe(Schema.String),
  turnCount: maybe(Schema.Int),
  lastTurn: maybe(LastTurn),
  /** The last 64 prompts, so that a repeat is known after a restart too. */
  recentPromptIds: maybe(Schema.Array(Schema.String)),
  usage: maybe(JsonObject),
  tags: maybe(
    Schema.Record({
      key: Schema.String,
      value: Schema.Struct({ value: Schema.String, expiresAt: maybe(Schema.Number) }),
    }),
  ),
  unread: maybe(Schema.Boolean),
  composerDraft: maybe(Schema.String),
  movedTo: maybe(JsonObject),
  /** Rises with each move, so that an old bundle cannot revive the chat. */
  epoch: maybe(Schema.Int),
})
export type SessionFile = typeof SessionFile.Type

export const isValidName = (name: string): boolean => /^\w[\w.-]{0,79}$/.test(name)

export type AgentView = Pick<SessionFile, "modes" | "configOptions" | "models">

const optionText = ({ configOptions }: AgentView, id: string): string | undefined =>
  digText(
    configOptions?.find((option) => option.id === id),
    "currentValue",
  )

export const modeOf = (view: AgentView): string | undefined => view.modes?.currentModeId ?? optionText(view, "mode")

export const modelOf = (file: AgentView & Pick<SessionFile, "modelRequest">): string | undefined =>
  optionText(file, "model") ?? digText(file.models, "currentModelId") ?? file.modelRequest

/** An agent may report its mode in two places; they are kept equal. */
export const withMode = ({ modes, configOptions }: AgentView, mode: string): AgentView => ({
  modes: modes && { ...modes, currentModeId: mode },
  configOptions: configOptions?.map((option) => (option.id === "mode" ? { ...option, currentValue: mode } : option)),
})

export function withOptions({ modes }: AgentView, configOptions: ConfigOptions): AgentView {
  const mode = optionText({ configOptions }, "mode")
  return mode === undefined ? { configOptions } : withMode({ modes, configOptions }, mode)
}

export const liveTags = (file: SessionFile, now: number): Record<string, string> =>
  Object.fromEntries(
    Object.entries(file.tags ?? {})
      .filter(([, { expiresAt }]) => expiresAt === undefined || expiresAt > now)
      .map(([key, { value }]) => [key, value]),
  )
