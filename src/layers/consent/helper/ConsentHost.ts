import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { deadlines, isSurface, nothingGranted, readVerdict, type Surface } from "../../../domain/consent.ts"
import type { JsonObject } from "../../../domain/json.ts"
import type { ConsentHost, HostAnswer } from "../../../services/ConsentHost.ts"
import { eachObject, type JsonLines } from "../jsonLines.ts"
import { Questions } from "../Questions.ts"
import { sharedTimeout } from "../sharedTimeout.ts"

interface Link {
  readonly lines: JsonLines
  readonly questions: Questions
  readonly replaced: Effect.Latch
}

interface HostLink {
  readonly service: ConsentHost["Type"]
  /** Makes a verified connection the host, until it ends or a newer one replaces it. */
  readonly attach: (lines: JsonLines) => Effect.Effect<void>
}

const noHost: HostAnswer = { verdict: nothingGranted, hasHost: false }

export const makeHostLink: Effect.Effect<HostLink, never, Scope.Scope> = Effect.gen(function* () {
  const inTime = yield* sharedTimeout(deadlines.helper)
  const listeners = new Set<(surface: Surface) => void>()
  let host: Link | undefined

  function withdraw(surface: Surface): void {
    for (const listener of listeners) listener(surface)
  }

  function drop(link: Link): void {
    if (host !== link) return
    host = undefined
    link.questions.close()
    link.replaced.unsafeOpen()
    withdraw("screen")
  }

  /** The question has no parameters, so nothing in a request can redirect it. */
  const ask = (
    { lines, questions }: Link,
    id: number,
    ...before: ReadonlyArray<JsonObject>
  ): Effect.Effect<HostAnswer> =>
    questions
      .ask(id, () => lines.send(...before, { type: "machine_consent", id }))
      .pipe(
        inTime,
        Effect.match({
          onFailure: () => ({ verdict: nothingGranted, hasHost: host !== undefined }),
          onSuccess: ({ ok, result }) => ({
            verdict: (ok === true && readVerdict(result)) || nothingGranted,
            hasHost: true,
          }),
        }),
      )

  function hear(link: Link, message: JsonObject): void {
    if (message.type === "machine_consent") link.questions.answer(message)
    else if (message.type === "consent_withdrawn" && isSurface(message.surface)) withdraw(message.surface)
  }

  return {
    attach: (lines) =>
      Effect.suspend(() => {
        if (host !== undefined) drop(host)
        const link: Link = { lines, questions: new Questions(), replaced: Effect.unsafeMakeLatch(false) }
        host = link
        return eachObject(lines, (message) => Effect.sync(() => hear(link, message))).pipe(
          Effect.raceFirst(link.replaced.await),
          Effect.ensuring(Effect.sync(() => drop(link))),
        )
      }),
    service: {
      current: Effect.suspend(() => (host === undefined ? Effect.succeed(noHost) : ask(host, host.questions.nextId()))),
      announce(use) {
        const link = host
        if (link === undefined) return { ask: Effect.succeed(noHost), end: () => {} }
        const id = link.questions.nextId()
        return {
          ask: ask(link, id, { type: "tool_call", id, ...use }),
          // The tool's result leaves first.
          end: (stopped) => void setImmediate(() => link.lines.send({ type: "tool_ended", id, stopped })),
        }
      },
      reportRefusal: (refusal) => host?.lines.send({ type: "consent_refused", ...refusal }),
      onWithdrawn: (listener) =>
        Effect.asVoid(
          Effect.acquireRelease(
            Effect.sync(() => listeners.add(listener)),
            () => Effect.sync(() => listeners.delete(listener)),
          ),
        ),
    },
  }
})
