import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ConnectionLost } from "../../domain/jsonRpc.ts"
import { isObject, type JsonObject, parseJson } from "../../domain/json.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import type { Channel } from "../../services/Channel.ts"

/** One JSON object a line, as on all three of the helper's channels. */
export interface JsonLines {
  readonly channel: Channel
  /** The next object, or on the left what to say about a line that is none. */
  readonly next: Effect.Effect<Either.Either<JsonObject, string>, ConnectionLost>
  readonly send: (...messages: ReadonlyArray<JsonObject>) => void
}

export const tooLarge = `invalid request: one message may hold at most ${limits.messageBytes / 2 ** 20} MiB`

/** The other side cannot tell which request an oversized line held, and so would never answer it. */
export const isTooLarge = (text: string): boolean => Buffer.byteLength(text) > limits.messageBytes

function read(line: Line): Either.Either<JsonObject, string> {
  if (line instanceof Oversized) return Either.left(tooLarge)
  // Each hop wraps what was accepted at the depth limit in a few more levels.
  const value = Either.getOrUndefined(parseJson(line.toString(), 2 * limits.jsonDepth))
  return isObject(value) ? Either.right(value) : Either.left("invalid request")
}

export function jsonLines(channel: Channel): JsonLines {
  let waiting: Array<Line> = []
  const next: JsonLines["next"] = Effect.suspend(() => {
    const line = waiting.pop()
    if (line !== undefined) return Effect.succeed(read(line))
    return Effect.flatMap(channel.receive, (lines) => {
      waiting = lines.toReversed()
      return next
    })
  })
  return { channel, next, send: (...messages) => channel.send(messages.map((message) => JSON.stringify(message))) }
}

/** Handles each object until the other side leaves or sends anything else. */
export const eachObject = <R>(
  lines: JsonLines,
  handle: (message: JsonObject) => Effect.Effect<unknown, never, R>,
): Effect.Effect<void, never, R> =>
  Effect.gen(function* () {
    for (let line = yield* lines.next; Either.isRight(line); line = yield* lines.next) yield* handle(line.right)
  }).pipe(Effect.ignore)
