import { resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { v7 as uuid } from "uuid"
import type { ChatError } from "../../domain/errors.ts"
import type { JsonObject } from "../../domain/json.ts"
import { limits } from "../../domain/limits.ts"
import { promptFrom } from "../../domain/queue.ts"
import { abbreviate } from "../../domain/text.ts"
import { version } from "../../domain/version.ts"
import { Caller, type Connection } from "../../services/Caller.ts"
import { type Chat, Chats } from "../../services/Chats.ts"
import { Feed } from "../../services/Feed.ts"
import { Sessions } from "../../services/Sessions.ts"
import { Turns } from "../../services/Turns.ts"
import { AcpApi } from "../AcpApi.ts"
import { LocalApi, SharedApi } from "../Api.ts"
import { HandoffApi } from "../HandoffApi.ts"
import { WithCaller } from "../wire/WithCaller.ts"
import { listPage } from "./listing.ts"

const features = ["promptAccepted", "turnIds", "eventPaging", "eventKinds", "eventStream", "cancelRequest", "queueEdit"]

const greeting = (origin: Connection["origin"]) => ({
  protocolVersion: 1,
  agentInfo: { name: "acpmux", title: "acpmux", version },
  authMethods: [],
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, audio: false, embeddedContext: true },
    mcpCapabilities: { http: true },
    sessionCapabilities: { list: {}, close: {}, delete: {} },
  },
  _meta: {
    acpmux: {
      version,
      build: version,
      origin: origin === "web" ? ("remote" as const) : origin,
      extensions: [...(origin === "local" ? LocalApi : SharedApi).requests.keys()].filter((name) =>
        name.startsWith("_acpmux/"),
      ),
      operations: [...HandoffApi.requests.keys()],
      handoff: { maxCapsuleBytes: limits.capsuleBytes },
      trustGate: true,
      features: [...features, "trustGate"],
      capabilities: ["acpmux-v1", "queue-edit-v1", ...(origin === "local" ? ["machine-consent-v1"] : [])],
    },
  },
})

/** A request's fiber ends once its answer is sent. */
const afterAnswer = ({ scope }: Connection, task: Effect.Effect<void>): Effect.Effect<unknown> =>
  Effect.withFiberRuntime((request) => Effect.forkIn(Effect.zipRight(Fiber.await(request), task), scope))

export const layer = AcpApi.middleware(WithCaller).toLayer(
  Effect.gen(function* () {
    const chats = yield* Chats
    const sessions = yield* Sessions
    const turns = yield* Turns
    const feed = yield* Feed

    const opened = (chat: Chat) => {
      const { modes = null, configOptions = null } = chat.state().file
      return { modes, configOptions, _meta: { acpmux: feed.summary(chat) } }
    }

    const act = <R>(key: string, action: (chat: Chat) => Effect.Effect<void, ChatError, R>) =>
      Effect.as(Effect.flatMap(chats.find(key), action), {})

    const reopen = Effect.fnUntraced(function* (request: {
      sessionId: string
      mcpServers?: ReadonlyArray<JsonObject> | undefined
    }) {
      const caller = yield* Caller
      const chat = yield* chats.find(request.sessionId)
      yield* sessions.offerMcpServers(chat, request.mcpServers ?? [], caller)
      yield* feed.replay(chat, caller.connection)
      yield* afterAnswer(caller.connection, feed.sendCommands(chat, caller.connection))
      return opened(chat)
    })

    return {
      initialize: ({ clientInfo }) =>
        Effect.map(Caller, ({ connection }) => {
          if (clientInfo?.name) connection.label = abbreviate(clientInfo.name, 80)
          return greeting(connection.origin)
        }),

      "session/new": Effect.fnUntraced(function* ({ _meta, ...request }) {
        const caller = yield* Caller
        const chat = yield* sessions.create({ ...request, ..._meta?.acpmux }, caller)
        yield* feed.join(chat, caller.connection)
        // A client drops the updates of a session whose id it has not been told.
        yield* afterAnswer(caller.connection, feed.sendCommands(chat, caller.connection))
        return { sessionId: chat.id, ...opened(chat) }
      }),

      "session/load": reopen,
      "session/resume": reopen,

      "session/list": Effect.fnUntraced(function* ({ cwd, cursor }) {
        const folder = cwd && resolve(cwd)
        const here = (yield* chats.all).filter((chat) => !folder || resolve(chat.state().file.cwd) === folder)
        const page = yield* listPage(here, cursor, feed.summary)
        return {
          ...page,
          sessions: page.sessions.map((summary) => ({
            sessionId: summary.sessionId,
            cwd: summary.cwd,
            title: summary.title ?? summary.name,
            updatedAt: new Date(summary.updatedAt).toISOString(),
            _meta: { acpmux: summary },
          })),
        }
      }),

      "session/prompt": Effect.fnUntraced(function* ({ sessionId, _meta, ...given }) {
        const caller = yield* Caller
        const { connection } = caller
        const prompt = yield* promptFrom(given)
        const chat = yield* chats.find(sessionId)
        yield* feed.join(chat, connection)
        const promptId = _meta?.acpmux?.promptId ?? uuid()
        yield* feed.sending(connection, promptId)
        const { turnId, position, duplicate, outcome } = yield* turns.submit(
          chat,
          { prompt, ..._meta?.acpmux, promptId },
          caller,
        )
        const accepted = { sessionId: chat.id, promptId, turnId, queued: position !== undefined, position }
        connection.notify("_acpmux/prompt_accepted", duplicate ? { ...accepted, duplicate } : accepted)
        return yield* Effect.zipLeft(Effect.either(outcome), feed.caughtUp(chat, connection)).pipe(Effect.flatten)
      }, Effect.scoped),

      "session/cancel": ({ sessionId }) => act(sessionId, turns.cancel),
      "session/set_mode": ({ sessionId, modeId }) =>
        act(sessionId, (chat) => Effect.flatMap(Caller, (caller) => sessions.setMode(chat, modeId, caller))),
      "session/set_config_option": Effect.fnUntraced(function* ({ sessionId, configId, value }) {
        const chat = yield* chats.find(sessionId)
        yield* sessions.setOption(chat, configId, value, yield* Caller)
        return { configOptions: chat.state().file.configOptions ?? [] }
      }),
      "session/close": ({ sessionId }) =>
        act(sessionId, (chat) =>
          // Or it would still be asked the questions of a chat that it no longer shows.
          Effect.zipRight(
            sessions.close(chat),
            Effect.map(Caller, ({ connection }) => feed.detach(chat, connection)),
          ),
        ),
      "session/delete": ({ sessionId }) => act(sessionId, sessions.purge),
    }
  }),
)
