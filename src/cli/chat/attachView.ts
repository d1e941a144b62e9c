// Following a chat: at a terminal until the user leaves, and otherwise until the chat has nothing left to do.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Event } from "../../domain/events.ts"
import { digText } from "../../domain/json.ts"
import type { Detail } from "../../domain/summary.ts"
import { abbreviate } from "../../domain/text.ts"
import { connectionLost } from "../../rpc/wire/channel.ts"
import { menuOf, pick } from "../support/input.ts"
import { isInteractive, tell } from "../support/output.ts"
import { CliError } from "../support/runVerb.ts"
import type { FollowingClient } from "./connect.ts"
import { makeRenderer, shownKinds, wholeScreen } from "./render.ts"
import {
  answerInView,
  choicesOf,
  describeRequest,
  explainAlways,
  howToAnswer,
  stillWaiting,
  type Waiting,
} from "./requests.ts"

/** Most turns fit in the first page. Of a longer one, only so many records are shown. */
const [firstRecords, mostRecords] = [200, 2000]

const isPrompt = ({ dir, kind }: Event): boolean => dir === "mux" && kind === "user_message"

/** Attaches, and gives the last turn. */
const attachToLastTurn = Effect.fnUntraced(function* (client: FollowingClient, key: string) {
  const { session, events, hasMore } = yield* client.attach(key, firstRecords)
  const before = { beforeSeq: events[0]?.seq, limit: mostRecords - firstRecords, kinds: shownKinds }
  const earlier =
    hasMore && !events.some(isPrompt)
      ? (yield* client.call("_acpmux/events", { sessionId: session.sessionId, ...before })).events
      : []
  const all = [...earlier, ...events]
  return { session, history: all.slice(Math.max(0, all.findLastIndex(isPrompt))).map(shorten) }
})

/** A long prompt is cut short, and a capsule only named. */
function shorten(event: Event): Event {
  const text = event.kind === "user_message" ? (digText(event.msg, "text") ?? "") : ""
  const short = text.startsWith("<handoff>\n") ? "(the handoff's capsule)" : abbreviate(text, 200)
  return text.length > 600 ? { ...event, msg: { ...event.msg, text: short } } : event
}

const watch = Effect.fnUntraced(function* (client: FollowingClient, session: Detail, history: ReadonlyArray<Event>) {
  const { sessionId, name } = session
  const view = makeRenderer(wholeScreen, name, true)
  const changed = Effect.unsafeMakeLatch(true)
  let lastEnded: unknown = session.lastTurn?.turnId
  const announce = (waiting: Waiting): Effect.Effect<void> =>
    tell(`${describeRequest(waiting.request)}\n${howToAnswer(name, waiting)}`, "yellow")
  view.render(history)
  yield* Effect.forEach(session.pending, announce)
  yield* client.listen((events) => {
    view.render(events.map(shorten))
    for (const { dir, kind, msg } of events) {
      if (dir === "mux" && kind === "turn_result") lastEnded = msg.turnId
      if (dir === "mux") changed.unsafeOpen()
    }
    return Effect.forEach(stillWaiting([], events), announce, { discard: true })
  })
  while (true) {
    yield* Effect.zipRight(changed.await, changed.close)
    const { turn, queue, lastTurn: ended, movedTo } = yield* client.call("_acpmux/info", { sessionId })
    const hasWork = turn !== null || (movedTo === null && queue.some(({ held }) => !held))
    // After a lag, the end of the last turn may still be on its way.
    if (hasWork || ended?.turnId !== lastEnded) continue
    view.endLine()
    return ended?.status === "failed" ? yield* new CliError({ message: "" }) : undefined
  }
})

const converse = Effect.fnUntraced(function* (client: FollowingClient, session: Detail, history: ReadonlyArray<Event>) {
  const { sessionId, name } = session
  const { openConsole } = yield* Effect.promise(() => import("./console.ts"))
  const terminal = yield* openConsole
  const view = makeRenderer(terminal.screen, name, true)
  let waiting: ReadonlyArray<Waiting> = session.pending
  let asked: Waiting | undefined

  view.note(`${name} on ${session.harness}. Type a prompt. /cancel stops the turn, Ctrl-C leaves.`)
  view.render(history)
  yield* client.listen((events) =>
    Effect.sync(() => {
      view.render(events.map(shorten))
      for (const { dir, kind, msg } of events) {
        if (dir === "mux" && kind === "queued") view.note(`Queued: ${abbreviate(digText(msg, "text") ?? "", 60)}`)
      }
      waiting = stillWaiting(waiting, events)
      if (waiting[0] === asked) return
      asked = waiting[0]
      if (asked !== undefined) view.note(describeRequest(asked.request) + explainAlways(asked.request), "yellow")
      terminal.ask(asked && `Allow? ${menuOf(choicesOf(asked.request))}: `)
    }),
  )

  const send = (text: string) =>
    Effect.catchAll(client.call("session/prompt", { sessionId, text }), (error) =>
      // A turn's own failure is shown from its record.
      Effect.flatMap(client.call("_acpmux/info", { sessionId }), ({ lastTurn: ended }) =>
        Effect.sync(
          () => ended?.errorText === error.message || view.note(`Not sent: ${text}\n${error.message}`, "red"),
        ),
      ),
    ).pipe(Effect.ignore, Effect.forkScoped)

  while (true) {
    const line = Option.getOrUndefined(yield* Effect.option(terminal.nextLine))
    if (line === undefined) return
    const choice = asked && pick(choicesOf(asked.request), line)
    if (line.trim() === "/cancel") yield* client.call("session/cancel", { sessionId })
    else if (asked && choice) yield* answerInView(client, sessionId, view, asked, choice)
    else if (line.trim().length > (asked ? 6 : 0)) yield* send(line)
  }
}, Effect.scoped)

export const attachView = Effect.fnUntraced(function* (client: FollowingClient, key: string) {
  const { session, history } = yield* attachToLastTurn(client, key)
  const lost = Effect.zipRight(client.disconnected, connectionLost())
  if (!isInteractive() || !process.stdout.isTTY) return yield* Effect.raceFirst(watch(client, session, history), lost)
  yield* Effect.raceFirst(converse(client, session, history), lost)
  yield* tell(`Left ${session.name}; it keeps running. Come back: acpmux attach ${session.name}`, "dim")
}, Effect.scoped)
