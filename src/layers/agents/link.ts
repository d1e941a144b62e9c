// The pipe to one running agent: all that it says goes into the chat's log, a read at a time.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberMap from "effect/FiberMap"
import * as Option from "effect/Option"
import { PermissionRequest } from "../../domain/acp.ts"
import { AgentFailed, type StorageFailed } from "../../domain/errors.ts"
import { Code, type RpcFailure } from "../../domain/jsonRpc.ts"
import { type Entry, mux } from "../../domain/events.ts"
import { dig, digText, isObject, type JsonObject } from "../../domain/json.ts"
import { decode } from "../../domain/decode.ts"
import { harnessOf } from "../../harness/registry.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import { type Call, cancelMethod, type Id, type Incoming, makePeer, methodNotFound } from "../../rpc/wire/peer.ts"
import type { Chat } from "../../services/Chats.ts"
import { Permissions } from "../../services/Permissions.ts"
import type { Child } from "../../services/Processes.ts"
import { describeExit, withLastWords } from "./failures.ts"

export type LinkLost = AgentFailed | StorageFailed

export interface TurnNotes {
  isCancelled: boolean
  /** Set once the agent has signalled that the turn failed: its last message after that. */
  failure: string | undefined
}

export interface Link {
  /** Sends at once, and gives the wait for the answer. */
  readonly begin: (method: string, params: unknown) => Effect.Effect<unknown, RpcFailure | LinkLost>
  readonly notify: (method: string, params: unknown) => void
  /** Why the agent can no longer be used. */
  readonly lost: Effect.Effect<LinkLost>
  readonly isLost: () => boolean
  readonly lastWords: () => string
  /** `loading` replays history. Before `ready` the launch tracks modes and options, and records where they end. */
  phase: "opening" | "loading" | "ready"
  sessionId: string | undefined
  /** The last mode that the agent announced by itself. */
  announcedMode: string | undefined
  holdsGrant: boolean
  turn: TurnNotes | undefined
  /** Its session was loaded, and has not been prompted since. */
  isJustReopened: boolean
  /** It still runs, but only a new process can take another prompt. */
  isSpent: boolean
}

const settingUpdates = new Set(["current_mode_update", "config_option_update"])
const describing = ["title", "name", "kind", "rawInput", "content", "locations"]
const maxJunkRecords = 20
const maxOpenToolCalls = 256

export const openLink = Effect.fnUntraced(function* (chat: Chat, child: Child) {
  const permissions = yield* Permissions
  const peer = makePeer(lineChannel(child.stdout, child.stdin))
  const lost = yield* Deferred.make<LinkLost>()
  const asking = yield* FiberMap.make()
  /** A permission request may name a tool call by id alone. Rules need its title and kind, and a person its diff. */
  const toolCalls = new Map<unknown, JsonObject>()
  const { harness, family } = chat.state().file
  const signalsFailure = harnessOf(family)?.signalsFailure
  let lastWords = ""
  let junkLines = 0
  let isLost = false

  const overhear = (text: string): void => {
    lastWords = (lastWords + text).slice(-1500)
  }
  child.stderr.setEncoding("utf8").on("data", overhear)

  function trackToolCall(update: JsonObject): void {
    const { toolCallId, status } = update
    const known = toolCalls.get(toolCallId)
    toolCalls.delete(toolCallId)
    if (status === "completed" || status === "failed") return
    if (toolCalls.size >= maxOpenToolCalls) toolCalls.delete(toolCalls.keys().next().value)
    toolCalls.set(toolCallId, Object.fromEntries(describing.map((key) => [key, update[key] ?? known?.[key]])))
  }

  function trackFailure(turn: TurnNotes, kind: string, update: JsonObject): void {
    if (kind !== "agent_message_chunk") turn.failure ??= signalsFailure?.(update) ? "" : undefined
    else if (turn.failure !== undefined) turn.failure = digText(update, "content", "text") ?? turn.failure
  }

  function kindOf({ method, params }: Call): string {
    const update = method === "session/update" ? dig(params, "update") : undefined
    const kind = digText(update, "sessionUpdate")
    if (!isObject(update) || kind === undefined) return method.includes("/") ? method : `/${method}`
    if (kind.startsWith("tool_call")) trackToolCall(update)
    // Such as a subagent's: it is kept, but is no part of this conversation.
    if (link.sessionId !== undefined && dig(params, "sessionId") !== link.sessionId) return method
    if (link.turn !== undefined) trackFailure(link.turn, kind, update)
    if (kind === "current_mode_update") link.announcedMode = digText(update, "currentModeId")
    const isReplay = link.phase === "loading" || (link.phase === "opening" && settingUpdates.has(kind))
    return isReplay && kind !== "available_commands_update" ? `${kind}.replay` : kind
  }

  const answer = Effect.fnUntraced(function* (id: Id, { method, params }: Call) {
    if (method !== "session/request_permission") return peer.respond(id, Either.left(methodNotFound(method)))
    const decoded = decode(PermissionRequest, params)
    if (Either.isLeft(decoded)) {
      return peer.respond(id, Either.left({ code: Code.invalidParams, message: `Invalid params: ${decoded.left}` }))
    }
    const withdrawn = Effect.sync(() => peer.respond(id, Either.right({ outcome: { outcome: "cancelled" } })))
    // It crossed the cancel on the wire. No policy may approve it now.
    if (link.turn?.isCancelled) return yield* withdrawn
    const given = Object.entries(decoded.right.toolCall).filter(([, value]) => value !== null)
    const toolCall = { ...toolCalls.get(decoded.right.toolCall.toolCallId), ...Object.fromEntries(given) }
    const decision = yield* permissions.ask(chat, { ...decoded.right, sessionId: chat.id, toolCall })
    const relay = Effect.map(decision, ({ outcome, option }) => {
      link.holdsGrant ||= option?.kind === "allow_always"
      peer.respond(id, Either.right({ outcome }))
    })
    yield* FiberMap.run(
      asking,
      id,
      Effect.onInterrupt(relay, () => withdrawn),
    )
  })

  const handle = Effect.fnUntraced(function* (batch: ReadonlyArray<Incoming>) {
    let entries: Array<Entry> = []
    for (const message of batch) {
      if (message._tag === "Junk") {
        if (message.text === undefined) {
          yield* chat.note(entries)
          return yield* new AgentFailed({
            reason: "agent.error",
            message: `${harness} was stopped: ${message.error.message}`,
          })
        }
        overhear(`${message.text.slice(0, 300)}\n`)
        const text = message.text.slice(0, 1000)
        if (junkLines++ < maxJunkRecords) entries.push(mux("stderr", { text, problem: message.error.message }))
      } else if (message.id !== undefined) {
        yield* chat.note(entries)
        entries = []
        yield* answer(message.id, message)
      } else if (message.method === cancelMethod) {
        yield* FiberMap.remove(asking, dig(message.params, "requestId"))
      } else entries.push({ dir: "in", kind: kindOf(message), msg: message.message, json: message.text })
    }
    yield* chat.note(entries)
  })

  const link: Link = {
    begin: (method, params) =>
      Effect.catchTag(peer.begin(method, params), "ConnectionLost", () => Effect.flip(link.lost)).pipe(
        Effect.raceFirst(Effect.flip(link.lost)),
      ),
    notify: peer.notify,
    lost: Deferred.await(lost),
    isLost: () => isLost,
    lastWords: () => lastWords,
    phase: "opening",
    sessionId: undefined,
    announcedMode: undefined,
    holdsGrant: false,
    turn: undefined,
    isJustReopened: false,
    isSpent: false,
  }

  const lose = (cause: LinkLost): Effect.Effect<boolean> =>
    Effect.suspend(() => {
      isLost = true
      return Deferred.succeed(lost, cause)
    })
  const stopped = new AgentFailed({ reason: "agent.exited", message: `${harness} was stopped` })
  yield* Effect.addFinalizer(() => lose(stopped))

  // Something that it started may keep its output open after it has gone.
  const gone = Effect.zipRight(child.exited, Effect.sleep("1 second"))
  yield* Effect.raceFirst(peer.run(handle), gone).pipe(
    Effect.zipRight(Effect.timeoutOption(child.exited, "1 second")),
    Effect.map((status) => {
      const message = withLastWords(`${harness} ${describeExit(Option.getOrUndefined(status))}.`, lastWords)
      return new AgentFailed({ reason: link.phase === "ready" ? "agent.exited" : "agent.start_failed", message })
    }),
    Effect.merge,
    Effect.flatMap(lose),
    Effect.interruptible,
    Effect.forkScoped,
  )
  return link
})
