// Sends one prompt and shows its turn.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import type { PermissionRequest, Prompt } from "../../domain/acp.ts"
import { chunkText } from "../../domain/content.ts"
import type { Event } from "../../domain/events.ts"
import { digText } from "../../domain/json.ts"
import { allows } from "../../domain/policy.ts"
import type { Detail } from "../../domain/summary.ts"
import { shellQuote } from "../../domain/text.ts"
import { freshId } from "../support/freshId.ts"
import { choose } from "../support/input.ts"
import { isInteractive, print, printJson } from "../support/output.ts"
import { CliError, ExitCode } from "../support/runVerb.ts"
import type { FollowingClient } from "./connect.ts"
import { makeRenderer, replyScreen } from "./render.ts"
import {
  answerInView,
  choicesOf,
  describeRequest,
  explainAlways,
  howToAnswer,
  stillWaiting,
  type Waiting,
} from "./requests.ts"

export interface TurnOptions {
  readonly promptId?: string | undefined
  readonly wait?: boolean
  readonly timeout?: number
  readonly json?: boolean
}

/** Follows the records of one prompt's turn among all those of its chat. */
function trackTurn(promptId: string, isRunning: boolean) {
  const requests = new Map<unknown, PermissionRequest>()
  const turn = { isRunning, isOver: false, allowed: 0, denied: 0 }

  function isOurs({ dir, kind, msg }: Event): boolean {
    if (dir !== "mux") return turn.isRunning
    if (kind === "turn_started") turn.isRunning = msg.promptId === promptId
    const wasRunning = turn.isRunning
    if (kind === "turn_result" && wasRunning) [turn.isRunning, turn.isOver] = [false, true]
    if (wasRunning && kind.startsWith("permission_")) count(msg, kind)
    return wasRunning || kind === "resume_failed" || kind === "setting_failed"
  }

  function count(msg: Event["msg"], kind: string): void {
    if (msg.request !== undefined) requests.set(msg.permissionId, msg.request as PermissionRequest)
    if (kind === "permission_request") return
    const chosen = msg.optionId ?? digText(msg.outcome, "optionId")
    const option = requests.get(msg.permissionId)?.options.find(({ optionId }) => optionId === chosen)
    requests.delete(msg.permissionId)
    if (option !== undefined && allows(option)) turn.allowed++
    else if (option !== undefined || kind === "permission_auto") turn.denied++
  }

  return { turn, isOurs }
}

/** The client has attached the chat already. */
export const streamTurn = Effect.fnUntraced(function* (
  client: FollowingClient,
  session: Detail,
  prompt: Prompt,
  options: TurnOptions,
) {
  const { sessionId, name } = session
  const promptId = options.promptId ?? freshId()
  const sending = client
    .call("session/prompt", {
      sessionId,
      prompt,
      _meta: { acpmux: { promptId, resend: options.promptId !== undefined } },
    })
    .pipe(
      Effect.catchTag("ConnectionLost", () => {
        const retry = `acpmux send ${name} --prompt-id ${shellQuote(promptId)} PROMPT`
        const message = `the daemon went away. This sends the prompt only if it was not recorded:\n  ${retry}`
        return new CliError({ message, retryable: true })
      }),
    )
  if (options.wait === false) {
    const receipt = yield* Effect.raceFirst(client.accepted, Effect.zipRight(sending, client.accepted))
    return yield* options.json ? printJson({ name, ...receipt }) : print(promptId)
  }

  let text = ""
  const screen = options.json ? { ...replyScreen, reply: () => {} } : replyScreen
  const view = makeRenderer(screen, name, false)
  const { turn, isOurs } = trackTurn(promptId, session.turn?.promptId === promptId)
  const held = yield* Deferred.make<never, CliError>()
  const question = yield* FiberHandle.make()
  let waiting: ReadonlyArray<Waiting> = session.pending
  let asked: Waiting | undefined

  const ask = Effect.fnUntraced(function* (next: Waiting) {
    view.note(describeRequest(next.request) + (isInteractive() ? explainAlways(next.request) : ""), "yellow")
    const choice = isInteractive() ? yield* choose("Allow?", choicesOf(next.request)) : undefined
    if (choice === undefined) return view.note(howToAnswer(name, next), "yellow")
    yield* answerInView(client, sessionId, view, next, choice)
  })

  yield* client.listen(
    Effect.fnUntraced(function* (events) {
      waiting = stillWaiting(waiting, events)
      if (waiting[0] !== asked) yield* FiberHandle.clear(question)
      const ours = events.filter(isOurs)
      view.render(ours)
      if (options.json) for (const { kind, msg } of ours) text += kind === "agent_message_chunk" ? chunkText(msg) : ""
      const pause = events.find(
        ({ kind, msg }) => kind === "queue_paused" && Array.isArray(msg.held) && msg.held.includes(promptId),
      )
      if (pause !== undefined) {
        const cause = digText(pause.msg, "error") ?? "the turn before it failed."
        const message = `the prompt is held: ${cause}\nTo release it: acpmux queue ${name} --resume`
        yield* Deferred.fail(held, new CliError({ message }))
      }
      const next = waiting[0] === asked ? undefined : waiting[0]
      asked = waiting[0]
      if (next !== undefined) yield* FiberHandle.run(question, ask(next))
    }),
  )
  const sayIfQueued = Effect.map(client.accepted, ({ queued, position }) => {
    if (queued === true) view.note(`Queued at place ${Number(position)}. It runs when the turns before it end.`)
  })
  yield* Effect.forkScoped(sayIfQueued)

  // Only Ctrl-C stops the turn. A closed terminal or a timeout leaves it running.
  let isCtrlC = false
  process.prependOnceListener("SIGINT", () => (isCtrlC = true))
  const takeBack = Effect.gen(function* () {
    if (!isCtrlC || turn.isOver) return
    const { removed } = yield* client.call("_acpmux/queue_remove", { sessionId, promptId })
    const running = (yield* client.call("_acpmux/info", { sessionId })).turn
    if (!removed && (running === null || running.promptId === promptId))
      yield* client.call("session/cancel", { sessionId })
  }).pipe(Effect.interruptible, Effect.timeout("2 seconds"), Effect.ignore)

  const message = `no result after ${options.timeout} s. The turn goes on: acpmux attach ${name}`
  const timeUp = Effect.delay(
    new CliError({ message, exitCode: ExitCode.timeout }),
    (options.timeout ?? Infinity) * 1000,
  )
  const { stopReason, _meta } = yield* Effect.raceFirst(sending, Effect.raceFirst(Deferred.await(held), timeUp)).pipe(
    Effect.onInterrupt(() => takeBack),
    Effect.ensuring(Effect.sync(view.endLine)),
  )

  const { status, detail, withdrawn } = _meta.acpmux
  if (options.json) yield* printJson({ sessionId, name, stopReason, ..._meta.acpmux, text })
  if (withdrawn) view.note("The prompt was withdrawn before it was sent.")
  else if (!turn.isOver) view.note(`That prompt id was sent before, and is not sent again. See: acpmux log ${name}`)
  if (status === "failed" || status === "interrupted") {
    const again = detail === "outcome_unknown" ? ` To send it again: acpmux send ${name} --again` : ""
    return yield* new CliError({ message: `its turn failed (${detail ?? status}).${again}`, reason: detail ?? status })
  }
  if (turn.denied > 0 && turn.allowed === 0) return yield* new CliError({ message: "", exitCode: ExitCode.denied })
}, Effect.scoped)
