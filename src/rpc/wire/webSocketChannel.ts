import * as Effect from "effect/Effect"
import type { WebSocket } from "ws"
import type { Channel } from "../../services/Channel.ts"
import { connectionLost } from "./channel.ts"

const maxWaitingBytes = 1 << 20

/** One message a frame. `batch` wraps each burst of frames, so that they can leave in one write. */
export function webSocketChannel(socket: WebSocket, batch: (write: () => void) => void = (write) => write()): Channel {
  const closed = Effect.unsafeMakeLatch(false)
  const flushed = Effect.unsafeMakeLatch(true)
  let unflushed = 0
  let waiting: Array<Buffer> = []
  let waitingBytes = 0
  let isOpen = true
  let wake: (() => void) | undefined

  socket.on("message", (data: Buffer) => {
    waitingBytes += data.length
    if (waitingBytes > maxWaitingBytes) socket.pause()
    // The frames of one read arrive one by one, and are handled together.
    if (waiting.push(data) === 1) queueMicrotask(() => wake?.())
  })
  socket.on("error", () => socket.terminate())
  socket.on("close", () => {
    isOpen = false
    closed.unsafeOpen()
    flushed.unsafeOpen()
    wake?.()
  })

  return {
    receive: Effect.async((resume) => {
      wake = () => {
        if (waiting.length === 0 && isOpen) return
        const messages = waiting
        ;[waiting, waitingBytes, wake] = [[], 0, undefined]
        if (socket.isPaused) socket.resume()
        resume(messages.length === 0 ? Effect.fail(connectionLost()) : Effect.succeed(messages))
      }
      wake()
    }),
    send(messages) {
      if (messages.length === 0 || socket.readyState !== socket.OPEN) return
      unflushed++
      flushed.unsafeClose()
      const onLast = (): unknown => --unflushed === 0 && flushed.unsafeOpen()
      batch(() => {
        for (const [index, text] of messages.entries())
          socket.send(text, index === messages.length - 1 ? onLast : undefined)
      })
    },
    unsentBytes: () => socket.bufferedAmount,
    drained: flushed.await,
    finish: Effect.sync(() => socket.close()),
    closed: closed.await,
  }
}
