// The ends of a move on another machine.
import * as Effect from "effect/Effect"
import { SessionNotFound } from "../../domain/errors.ts"
import { digText } from "../../domain/json.ts"
import { version } from "../../domain/version.ts"
import { EndpointApi, endpointProtocol } from "../../rpc/EndpointApi.ts"
import { makeClient } from "../../rpc/wire/call.ts"
import { HostRefused, HostUnreachable, type MoveError, MoveSource, MoveTarget } from "../../services/Mover.ts"
import type { Connection } from "./connect.ts"
import { makeLink } from "./link.ts"

/** Does not wait for the login, so that this side can get ready meanwhile. */
export const remoteEnds = Effect.fnUntraced(function* ({ login: { host }, input, output, lost }: Connection) {
  const link = makeLink(input, output)
  const { call } = yield* makeClient(EndpointApi, link.channel)

  const attributed = (error: MoveError, wasGreeted: boolean): Effect.Effect<never, MoveError> => {
    const message = `${host}: ${error.message}`
    const reason = digText(error, "reason")
    if (error._tag === "ConnectionLost") return lost(wasGreeted)
    if (reason === "move.daemon") return new HostUnreachable({ reason: "ssh.lost", message })
    return Effect.fail(
      error._tag === "SessionNotFound" ? new SessionNotFound({ message }) : new HostRefused({ reason, message }),
    )
  }

  const greeting = yield* call("transfer/hello", {}).pipe(
    Effect.catchAll((error) => attributed(error, false)),
    Effect.filterOrFail(
      ({ protocol }) => protocol === endpointProtocol,
      (theirs) => {
        const message = `${host} has acpmux ${theirs.version}, which cannot exchange chats with ${version}. Upgrade the older one.`
        return new HostRefused({ reason: "move.protocol", message })
      },
    ),
    Effect.interruptible,
    Effect.forkScoped,
  )
  const greeted = Effect.flatten(greeting.await)
  const step = <A>(request: Effect.Effect<A, MoveError>): Effect.Effect<A, MoveError> =>
    Effect.zipRight(
      greeted,
      Effect.catchAll(request, (error) => attributed(error, true)),
    )

  const source = MoveSource.of({
    locate: (session) => step(call("transfer/locate", { session })),
    rejoin: (to) => step(call("transfer/rejoin", { to })),
    describe: (options) => step(call("transfer/describe", options)),
    estimate: (stock) => step(call("transfer/estimate", { stock })),
    begin: (to, stock) => step(call("transfer/begin", { to, stock })),
    read: (page, into = Buffer.allocUnsafe(page.length)) =>
      step(
        Effect.flatMap(call("transfer/read", page), ({ attachment }) =>
          link.withPage(attachment, page.length, (bytes) => Effect.sync(() => into.subarray(0, bytes.copy(into)))),
        ),
      ),
    commit: step(Effect.asVoid(call("transfer/commit", {}))),
    abort: step(Effect.asVoid(call("transfer/abort", {}))),
  })

  const target = MoveTarget.of({
    address: Effect.map(greeted, ({ machine }) => ({ key: `${machine} ${host}`, host })),
    recall: (move) => step(call("transfer/recall", move)),
    prepare: (outline, wishes) => step(call("transfer/prepare", { outline, wishes })),
    receive: (cargo) => step(call("transfer/receive", cargo)),
    write: (page, bytes) =>
      step(
        Effect.asVoid(
          Effect.flatMap(link.attach(bytes), (attachment) => call("transfer/write", { ...page, attachment })),
        ),
      ),
    land: step(call("transfer/land", {})),
    forget: (move) => step(Effect.map(call("transfer/forget", move), ({ landed }) => landed)),
  })

  return { source, target }
})
