// The bridge's connection to the helper: made on first use, and made again after it is lost.
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { gateCapability } from "../../../domain/helperProtocol.ts"
import { digText, type JsonObject } from "../../../domain/json.ts"
import { lineChannel } from "../../../rpc/wire/channel.ts"
import type { Channel } from "../../../services/Channel.ts"
import { makeLock } from "../../keyedLock.ts"
import { connectSocket } from "../../DaemonSocket.ts"
import { inspectPeer } from "../../system/socketPeer.ts"
import { readEndpoint } from "../endpoint.ts"
import { eachObject, isTooLarge, jsonLines, tooLarge } from "../jsonLines.ts"
import { Questions } from "../Questions.ts"

export class HelperUnavailable extends Data.TaggedError("HelperUnavailable")<{ readonly message: string }> {}

const unavailable = (message: string): HelperUnavailable => new HelperUnavailable({ message })

export type Dial = Effect.Effect<{ readonly channel: Channel; readonly secret: string }, HelperUnavailable, Scope.Scope>

/** Reads `endpoint.json` afresh. The secret goes only to a server of this user. */
export const dialHelper = (folder: string): Dial =>
  Effect.gen(function* () {
    const { socket: path, secret } = yield* Either.mapLeft(readEndpoint(folder), unavailable)
    const socket = yield* Effect.mapError(connectSocket(path), ({ absent, message }) =>
      unavailable(absent ? "acpmux desktop is not running" : message),
    )
    if (inspectPeer(socket, ({ uid }) => uid === process.getuid?.()) !== true) {
      return yield* unavailable(`${path} is served by another user`)
    }
    return { channel: lineChannel(socket, socket), secret }
  })

/** One connection. It never comes back once lost, so whatever is sent on it is sent once. */
interface HelperConnection {
  /** Interrupting it cancels the request. */
  readonly request: (message: JsonObject) => Effect.Effect<JsonObject, HelperUnavailable>
  readonly notify: (message: JsonObject) => void
}

export const makeHelperLink = (
  dial: Dial,
  onLost: () => void,
): Effect.Effect<Effect.Effect<HelperConnection, HelperUnavailable>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const bridgeScope = yield* Effect.scope
    const lock = makeLock()
    let current: HelperConnection | undefined

    const admit = Effect.gen(function* () {
      const { channel, secret } = yield* dial
      const lines = jsonLines(channel)
      lines.send({ secret })
      const greeting = Either.getOrUndefined(
        yield* Effect.mapError(lines.next, () => unavailable("the helper hung up")),
      )
      if (greeting?.ok !== true)
        return yield* unavailable(`the helper refused this bridge: ${digText(greeting, "reason")}`)
      if (!Array.isArray(greeting.capabilities) || !greeting.capabilities.includes(gateCapability)) {
        return yield* unavailable("the helper does not check consent itself")
      }
      return lines
    })

    const connect = Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        const scope = yield* Scope.fork(bridgeScope, { _tag: "Sequential" })
        const close = Scope.close(scope, Exit.void)
        const lines = yield* Effect.onError(restore(Scope.extend(admit, scope)), () => close)
        const questions = new Questions()
        const lost = Effect.sync(() => {
          current = undefined
          questions.close()
          onLost()
        })
        const connection: HelperConnection = {
          notify: lines.send,
          request: (message) =>
            Effect.suspend(() => {
              const id = questions.nextId()
              const text = JSON.stringify({ id, ...message })
              if (isTooLarge(text)) return unavailable(tooLarge)
              return questions
                .ask(id, () => lines.channel.send([text]))
                .pipe(
                  Effect.onInterrupt(() => Effect.sync(() => lines.send({ method: "cancel", target: id }))),
                  Effect.mapError(() =>
                    unavailable("the helper went away. The call may have partly run, and is not repeated."),
                  ),
                )
            }),
        }
        current = connection
        yield* eachObject(lines, (message) => Effect.sync(() => questions.answer(message))).pipe(
          Effect.interruptible,
          Effect.ensuring(Effect.zipRight(lost, close)),
          Effect.forkIn(bridgeScope),
        )
        return connection
      }),
    )

    const reuseOr = (otherwise: Effect.Effect<HelperConnection, HelperUnavailable>) =>
      Effect.suspend(() => (current === undefined ? otherwise : Effect.succeed(current)))
    return reuseOr(lock(reuseOr(connect)))
  })
