import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { v7 as uuid } from "uuid"
import { type PermissionOption, PermissionOutcome, type PermissionRequest } from "../domain/acp.ts"
import { type Actor, type Control, readControl, requirePerson } from "../domain/actor.ts"
import { type AccessError, InvalidParams, PermissionRefused, RemoteRefused } from "../domain/errors.ts"
import { mux } from "../domain/events.ts"
import type { JsonObject } from "../domain/json.ts"
import { decode } from "../domain/decode.ts"
import { allowOption, allows, judge, rejectOption } from "../domain/policy.ts"
import { cancelPending } from "../domain/recovery.ts"
import { permitOf } from "../harness/asking.ts"
import { actorOf } from "../rpc/connection.ts"
import type { Connection } from "../services/Caller.ts"
import { type Chat, Chats } from "../services/Chats.ts"
import { Feed } from "../services/Feed.ts"
import { type Decision, Permissions } from "../services/Permissions.ts"
import { Profile } from "../services/Profile.ts"

type Service = Permissions["Type"]

const ClientAnswer = Schema.Struct({ outcome: PermissionOutcome })

const decisionFor = (option: PermissionOption | undefined, answers?: JsonObject): Decision => ({
  option,
  outcome:
    option === undefined
      ? { outcome: "cancelled" }
      : { outcome: "selected", optionId: option.optionId, ...(answers && { _meta: { answers } }) },
})
const cancelled = decisionFor(undefined)

const make = Effect.gen(function* () {
  const profile = yield* Profile
  const feed = yield* Feed
  const guards = new Set<(actor: Actor) => Effect.Effect<void, AccessError>>()
  /** Kept past the turn's end, since work that it left in the background can still ask. */
  const latestControl = new WeakMap<Chat, Control>()
  /** The outcome of each open request, once it is on disk. */
  const outcomes = new Map<unknown, PermissionOutcome | undefined>()

  yield* (yield* Chats).listen((chat, records) => {
    for (const { dir, kind, msg } of records) {
      if (dir !== "mux") continue
      if (kind === "turn_started") latestControl.set(chat, readControl(msg.control))
      if (kind === "permission_decision" && outcomes.has(msg.permissionId)) {
        outcomes.set(msg.permissionId, Either.getOrUndefined(decode(PermissionOutcome, msg.outcome)))
      }
    }
  })

  const requireMayAllow = Effect.fnUntraced(function* (chat: Chat, request: PermissionRequest, actor: Actor) {
    yield* requirePerson(actor, "allow a permission request")
    for (const guard of guards) yield* guard(actor)
    if (judge(permitOf(profile.lastGood(), chat.state().file), request.toolCall).verdict !== "deny") return
    const message = "the chat's policy or rules now deny this request, so it can only be rejected"
    return yield* new PermissionRefused({ reason: "policy_changed", message })
  })

  const respond: Service["respond"] = (chat, { permissionId, optionId, answers }, actor) =>
    chat
      .transact(
        Effect.fnUntraced(function* ({ pending }) {
          const request = pending.find((each) => each.permissionId === permissionId)?.request
          if (request === undefined) {
            const message = "that request is not waiting: it was answered, or its turn ended"
            return yield* new PermissionRefused({ reason: "permission.not_pending", message })
          }
          const offered = request.options.filter((each) => each.optionId === optionId)
          // With two options under one id, the agent may take either.
          const option = offered.find(allows) ?? offered[0]
          if (optionId !== undefined && option === undefined) {
            const ids = request.options.map((each) => each.optionId).join(", ")
            return yield* new InvalidParams({ message: `the request offers no option ${optionId}. It offers: ${ids}` })
          }
          if (actor.control === "web" && offered.some(({ kind }) => kind !== "allow_once" && kind !== "reject_once")) {
            const message = "a web client may only allow or reject once"
            return yield* new RemoteRefused({ reason: "remote.lasting_grant_refused", message })
          }
          if (option !== undefined && allows(option)) yield* requireMayAllow(chat, request, actor)
          const { outcome } = decisionFor(option, answers)
          return [mux("permission_decision", { permissionId, outcome, client: actor.label })]
        }),
      )
      .pipe(Effect.asVoid)

  /** A client that cannot answer, or may not answer so, leaves the request to the others. */
  const askClient = (chat: Chat, permissionId: string, request: PermissionRequest, connection: Connection) =>
    Effect.gen(function* () {
      yield* feed.caughtUp(chat, connection)
      const reply = yield* connection.request("session/request_permission", { ...request, sessionId: chat.id })
      const { outcome } = yield* decode(ClientAnswer, reply)
      const optionId = outcome.outcome === "selected" ? outcome.optionId : undefined
      yield* respond(chat, { permissionId, optionId }, actorOf(connection))
    }).pipe(Effect.ignore)

  const awaitAnswer = (chat: Chat, permissionId: string, request: PermissionRequest): Effect.Effect<Decision> =>
    Effect.gen(function* () {
      const fork = yield* FiberSet.makeRuntime()
      yield* Effect.acquireRelease(
        Effect.sync(() => feed.eachAcpClient(chat, (client) => fork(askClient(chat, permissionId, request, client)))),
        (stop) => Effect.sync(stop),
      )
      yield* chat.until(({ pending }) => !pending.some((each) => each.permissionId === permissionId))
      // The state changes a step before the listeners hear of it.
      yield* Effect.yieldNow()
      const outcome = outcomes.get(permissionId)
      if (outcome?.outcome !== "selected") return cancelled
      return { outcome, option: request.options.find(({ optionId }) => optionId === outcome.optionId) }
    }).pipe(
      Effect.scoped,
      Effect.onInterrupt(() => Effect.ignoreLogged(respond(chat, { permissionId }, daemonActor))),
      Effect.ensuring(Effect.sync(() => outcomes.delete(permissionId))),
    )

  const ask: Service["ask"] = Effect.fnUntraced(function* (chat, request) {
    const permissionId = uuid()
    // A config.json that cannot be read may have meant a narrower default.
    const table = yield* Effect.orElseSucceed(profile.configured, () => {
      const { profiles, config } = profile.lastGood()
      return {
        profiles,
        config: { permissionPolicy: config.permissionPolicy === "deny-all" ? "deny-all" : "ask" },
      } as const
    })
    let automatic: Decision | undefined
    outcomes.set(permissionId, undefined)
    const recorded = yield* Effect.either(
      chat.transact(({ file, turn }) => {
        const permit = permitOf(table, file)
        const { verdict, rule } = judge(permit, request.toolCall)
        const allow = verdict === "approve" && latestControl.get(chat) !== "web" ? allowOption(request) : undefined
        if (verdict !== "deny" && allow === undefined) {
          return Effect.succeed([mux("permission_request", { permissionId, request, turnId: turn?.turnId })])
        }
        automatic = decisionFor(allow ?? rejectOption(request))
        const choice = automatic.option === undefined ? { cancelled: true } : { optionId: automatic.option.optionId }
        return Effect.succeed([
          mux("permission_auto", { permissionId, policy: permit.policy, rule, ...choice, request }),
        ])
      }),
    )
    if (Either.isRight(recorded) && automatic === undefined) return awaitAnswer(chat, permissionId, request)
    outcomes.delete(permissionId)
    return Effect.succeed(Either.isRight(recorded) && automatic !== undefined ? automatic : cancelled)
  })

  return Permissions.of({
    ask,
    respond,
    cancelAll: (chat) => Effect.asVoid(chat.transact((state) => Effect.succeed(cancelPending(state)))),
    guardAllows: (check) =>
      Effect.zipRight(
        Effect.sync(() => guards.add(check)),
        Effect.addFinalizer(() => Effect.sync(() => guards.delete(check))),
      ),
  })
})

const daemonActor: Actor = { control: "local", isAgent: false, trustGate: false, label: "acpmux" }

export const layer: Layer.Layer<Permissions, never, Chats | Feed | Profile> = Layer.scoped(Permissions, make)
