import type { Readable, Writable } from "node:stream"
import * as Effect from "effect/Effect"
import { ConnectionLost } from "../../domain/jsonRpc.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, LineFramer } from "../../domain/lines.ts"
import type { Channel } from "../../services/Channel.ts"

export const connectionLost = (): ConnectionLost => new ConnectionLost({ message: "the connection closed" })

/** One message a line, over Node streams. Whoever opened the streams closes them. */
export function lineChannel(input: Readable, output: Writable, maxLineBytes: number = limits.messageBytes): Channel {
  const framer = new LineFramer(maxLineBytes)
  const closed = Effect.unsafeMakeLatch(output.destroyed)
  let wake: (() => void) | undefined
  const poke = (): void => wake?.()
  for (const event of ["readable", "end", "close", "error"]) input.on(event, poke)
  for (const event of ["close", "error"]) output.on(event, () => closed.unsafeOpen())

  /** Undefined at the end of the input. */
  function read(): ReadonlyArray<Line> | undefined {
    for (let chunk: Buffer | null = input.read(); chunk !== null; chunk = input.read()) {
      const lines = framer.push(chunk)
      if (lines.length > 0) return lines
    }
    if (!input.readableEnded && !input.destroyed) return []
    const last = framer.end()
    return last.length > 0 ? last : undefined
  }

  return {
    receive: Effect.async((resume) => {
      wake = () => {
        const lines = read()
        if (lines?.length === 0) return
        wake = undefined
        resume(lines === undefined ? Effect.fail(connectionLost()) : Effect.succeed(lines))
      }
      wake()
      return Effect.sync(() => {
        wake = undefined
      })
    }),
    send(messages) {
      if (messages.length > 0 && output.writable) output.write(Buffer.from(`${messages.join("\n")}\n`))
    },
    unsentBytes: () => output.writableLength,
    drained: Effect.suspend(() =>
      output.writableLength === 0 || !output.writable
        ? Effect.void
        : Effect.raceFirst(
            Effect.async<void>((resume) => void output.write("", () => resume(Effect.void))),
            closed.await,
          ),
    ),
    finish: Effect.sync(() => void output.end()),
    closed: closed.await,
  }
}
