// From a spawned agent to an open session with the chat's settings.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { AgentSession } from "../../domain/acp.ts"
import { AgentFailed } from "../../domain/errors.ts"
import { type RpcFailure } from "../../domain/jsonRpc.ts"
import { type Entry, mux } from "../../domain/events.ts"
import { dig, isObject } from "../../domain/json.ts"
import { decode } from "../../domain/decode.ts"
import { type AgentView, modelOf, modeOf, type SessionFile } from "../../domain/sessionFile.ts"
import { version } from "../../domain/version.ts"
import { wantedMode } from "../../harness/asking.ts"
import type { ProfileTable } from "../../harness/profiles.ts"
import { fitSession } from "./capabilities.ts"
import type { SessionWishes } from "./command.ts"
import { answerFailure } from "./failures.ts"
import type { Link } from "./link.ts"
import { changeMode, changeModel, changeOption } from "./settings.ts"

const startFailed = (message: string): AgentFailed => new AgentFailed({ reason: "agent.start_failed", message })

/** Gives the records that say how it ended up. */
export const handshake = Effect.fnUntraced(function* (
  link: Link,
  table: ProfileTable,
  file: SessionFile,
  wishes: SessionWishes,
) {
  const explain = (failure: RpcFailure): Effect.Effect<never, AgentFailed> => answerFailure(table, file, failure)
  const call = (method: string, body: object) => Effect.catchTag(link.begin(method, body), "RpcFailure", explain)
  const open = (method: string, body: object) =>
    Effect.flatMap(call(method, body), (answer) =>
      Either.mapLeft(decode(AgentSession, answer ?? {}), (problem) =>
        startFailed(`${file.harness} gave an answer to ${method} that is not ACP: ${problem}`),
      ),
    )
  const records: Array<Entry> = []

  const greeting = yield* call("initialize", {
    protocolVersion: 1,
    clientInfo: { name: "acpmux", version },
    clientCapabilities: { fs: { readTextFile: false, writeTextFile: false }, terminal: false },
  })
  if (!isObject(greeting) || greeting.protocolVersion !== 1) {
    return yield* startFailed(`${file.harness} does not speak version 1 of ACP`)
  }
  const { agentInfo, agentCapabilities } = greeting
  const { params, omissions } = fitSession(file.harness, agentCapabilities, wishes)
  records.push(...omissions.map((error) => mux("setting_failed", { error })))

  const reopen = Effect.gen(function* () {
    const canResume = isObject(dig(agentCapabilities, "sessionCapabilities", "resume"))
    if (file.agentSessionId === undefined) return Either.left("the agent's own record of this chat is not here")
    if (!canResume && dig(agentCapabilities, "loadSession") !== true) return Either.left("the agent cannot load a chat")
    link.sessionId = file.agentSessionId
    link.phase = canResume ? "opening" : "loading"
    return yield* open(canResume ? "session/resume" : "session/load", { ...params, sessionId: link.sessionId }).pipe(
      Effect.map(Either.right),
      // A missing login or another writer passes, and must not cost the agent its own history.
      Effect.catchIf(
        (error) => error.reason === "agent.error" && !link.isLost(),
        ({ message }) => Effect.succeed(Either.left(message)),
      ),
    )
  })

  const hasHistory = file.agentIsBlank !== true && (file.agentSessionId !== undefined || (file.turnCount ?? 0) > 0)
  const reopened = hasHistory ? yield* reopen : undefined
  link.phase = "opening"
  let session = reopened && Either.getOrUndefined(reopened)
  const blank = session === undefined
  link.isJustReopened = !blank
  if (session === undefined) {
    link.sessionId = undefined
    session = yield* open("session/new", params)
    if (session.sessionId === undefined) return yield* startFailed(`${file.harness} opened a session with no id`)
    link.sessionId = session.sessionId
  }
  if (reopened?._tag === "Left") {
    records.push(mux("resume_failed", { error: reopened.left, agentSessionId: file.agentSessionId }))
  }

  let view: AgentView = session
  /** A new chat is refused with the cause. An old one must stay usable after its model is retired. */
  const prefer = (change: ReturnType<typeof changeModel>) =>
    change.pipe(
      Effect.catchTag("RpcFailure", explain),
      Effect.map((next) => (view = next)),
      Effect.catchAll((error) => {
        if (error._tag !== "InvalidParams" && error.reason !== "agent.error") return Effect.fail(error)
        if (file.agentIsBlank === undefined && !hasHistory) return Effect.fail(startFailed(error.message))
        return Effect.sync(() => records.push(mux("setting_failed", { error: error.message })))
      }),
    )
  const current = modelOf({ ...view, modelRequest: undefined })
  if (file.modelRequest !== undefined && file.modelRequest !== current) {
    yield* prefer(changeModel(link, view, file.modelRequest))
  }
  if (file.effortRequest !== undefined) {
    yield* prefer(changeOption(link, view, "effort", file.effortRequest))
  }
  for (const [id, value] of Object.entries(file.optionRequests ?? {}))
    yield* prefer(changeOption(link, view, id, value))

  // Last, since a change of model can change the mode.
  const mode = wantedMode(table, file)
  const isInMode = modeOf(view) === mode && (link.announcedMode ?? mode) === mode
  if (mode !== undefined && modeOf(view) !== undefined && !isInMode) {
    view = yield* Effect.catchTags(changeMode(link, view, mode), {
      RpcFailure: ({ message }) => unverified(file, mode, message),
      InvalidParams: ({ message }) => unverified(file, mode, message),
    })
  }

  const { modes = null, configOptions = null, models = null } = view
  const about = {
    agentInfo: isObject(agentInfo) ? agentInfo : null,
    agentCapabilities: isObject(agentCapabilities) ? agentCapabilities : null,
  }
  return [...records, mux("resumed", { agentSessionId: link.sessionId, blank, modes, configOptions, models, ...about })]
})

const unverified = ({ harness }: SessionFile, mode: string, cause: string): AgentFailed =>
  new AgentFailed({
    reason: "agent.mode_unverified",
    message: `${harness} could not be put in mode ${mode}, so it was not prompted: ${cause}`,
  })
