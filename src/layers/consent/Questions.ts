import * as Effect from "effect/Effect"
import type { JsonObject } from "../../domain/json.ts"
import type { ConnectionLost } from "../../domain/jsonRpc.ts"
import { connectionLost } from "../../rpc/wire/channel.ts"

/** The open questions of one connection. An answer that is late, or comes on another connection, finds none. */
export class Questions {
  private readonly open = new Map<unknown, (answer: Effect.Effect<JsonObject, ConnectionLost>) => void>()
  private lastId = 0
  private isClosed = false

  nextId(): number {
    return ++this.lastId
  }

  ask(id: number, send: () => void): Effect.Effect<JsonObject, ConnectionLost> {
    return Effect.async((resume) => {
      if (this.isClosed) return resume(Effect.fail(connectionLost()))
      this.open.set(id, resume)
      send()
      return Effect.sync(() => this.open.delete(id))
    })
  }

  answer(message: JsonObject): void {
    const resume = this.open.get(message.id)
    this.open.delete(message.id)
    resume?.(Effect.succeed(message))
  }

  close(): void {
    this.isClosed = true
    for (const resume of this.open.values()) resume(Effect.fail(connectionLost()))
    this.open.clear()
  }
}
