// JSON-RPC 2.0 over a channel, for clients and agents alike.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Code, type ConnectionLost, RpcFailure } from "../../domain/jsonRpc.ts"
import { digText, isObject, type JsonObject, parseJson } from "../../domain/json.ts"
import { limits } from "../../domain/limits.ts"
import { type Line, Oversized } from "../../domain/lines.ts"
import type { Channel } from "../../services/Channel.ts"
import { connectionLost } from "./channel.ts"

export type Id = string | number

export interface WireError {
  readonly code: number
  readonly message: string
  readonly data?: unknown
}

/** A request, or a notification when it has no id. */
export interface Call {
  readonly _tag: "Call"
  readonly id: Id | undefined
  readonly method: string
  readonly params: unknown
  readonly message: JsonObject
  readonly text: string
}

/** A line that is no JSON-RPC message. */
export interface Junk {
  readonly _tag: "Junk"
  readonly id: Id | null
  readonly error: WireError
  readonly text: string | undefined
}

export type Incoming = Call | Junk

interface Reply {
  readonly _tag: "Reply"
  readonly message: JsonObject
}

export interface Peer {
  /** Sends at once, and gives the wait for the answer. Interrupting that wait sends `$/cancel_request`. */
  readonly begin: (method: string, params: unknown) => Effect.Effect<unknown, RpcFailure | ConnectionLost>
  readonly request: (method: string, params: unknown) => Effect.Effect<unknown, RpcFailure | ConnectionLost>
  readonly notify: (method: string, params: unknown) => void
  readonly respond: (id: Id | null, outcome: Either.Either<unknown, WireError>) => void
  /** Reads until the channel ends. An answer is delivered only after all that came before it was handled. */
  readonly run: <E, R>(
    handle: (batch: ReadonlyArray<Incoming>) => Effect.Effect<void, E, R>,
  ) => Effect.Effect<void, E, R>
}

export const cancelMethod = "$/cancel_request"

export const notification = (method: string, params: unknown): string =>
  JSON.stringify({ jsonrpc: "2.0", method, params })

export const tooLarge = (bytes?: number): WireError => ({
  code: Code.refused,
  message: `message.too_large: one message may hold at most ${limits.messageBytes / 2 ** 20} MiB`,
  data: { reason: "message.too_large", limit: limits.messageBytes, bytes },
})

function sizeError(text: string): WireError | undefined {
  const bytes = text.length * 3 > limits.messageBytes ? Buffer.byteLength(text) : 0
  return bytes > limits.messageBytes ? tooLarge(bytes) : undefined
}

function classify(line: Line, depth: number): Incoming | Reply {
  if (line instanceof Oversized) return { _tag: "Junk", id: null, error: tooLarge(), text: undefined }
  const text = line.toString()
  const junk = (code: number, message: string, id: Id | null = null): Junk => ({
    _tag: "Junk",
    id,
    error: { code, message },
    text,
  })
  const parsed = parseJson(text, depth)
  if (Either.isLeft(parsed)) return junk(Code.parse, `Parse error: ${parsed.left}`)
  const message = parsed.right
  if (!isObject(message)) return junk(Code.invalidRequest, "Invalid request: expected one JSON object")
  const id = typeof message.id === "string" || typeof message.id === "number" ? message.id : undefined
  if (id === undefined && message.id != null) return junk(Code.invalidRequest, "Invalid request: bad id")
  if (typeof message.method === "string") {
    return { _tag: "Call", id, method: message.method, params: message.params, message, text }
  }
  if ("result" in message || "error" in message) return { _tag: "Reply", message }
  return junk(Code.invalidRequest, "Invalid request: no method", id)
}

const failureOf = (error: unknown): RpcFailure =>
  new RpcFailure({
    code: isObject(error) && typeof error.code === "number" ? error.code : Code.internal,
    message: digText(error, "message") ?? "the answer holds an error with no message",
    data: isObject(error) ? error.data : undefined,
  })

export function makePeer(channel: Channel, depth: number = limits.jsonDepth): Peer {
  type Outcome = Effect.Effect<unknown, RpcFailure | ConnectionLost>
  const waiting = new Map<unknown, (outcome: Outcome) => void>()
  let nextId = 1
  let isOpen = true

  const notify: Peer["notify"] = (method, params) => channel.send([notification(method, params)])

  const begin: Peer["begin"] = (method, params) => {
    if (!isOpen) return Effect.fail(connectionLost())
    const id = nextId++
    const text = JSON.stringify({ jsonrpc: "2.0", id, method, params })
    const error = sizeError(text)
    if (error !== undefined) return Effect.fail(new RpcFailure(error))
    let outcome: Outcome | undefined
    waiting.set(id, (early) => {
      outcome = early
    })
    channel.send([text])
    return Effect.async((resume) => {
      if (outcome !== undefined) return resume(outcome)
      waiting.set(id, resume)
      return Effect.sync(() => {
        if (waiting.delete(id)) notify(cancelMethod, { requestId: id })
      })
    })
  }

  function settle({ id, result, error }: JsonObject): void {
    const resume = waiting.get(id)
    waiting.delete(id)
    resume?.(error == null ? Effect.succeed(result) : Effect.fail(failureOf(error)))
  }

  const hangUp = Effect.sync(() => {
    isOpen = false
    const resumes = [...waiting.values()]
    waiting.clear()
    for (const resume of resumes) resume(Effect.fail(connectionLost()))
  })

  const run = <E, R>(
    handle: (batch: ReadonlyArray<Incoming>) => Effect.Effect<void, E, R>,
  ): Effect.Effect<void, E, R> =>
    Effect.gen(function* () {
      while (true) {
        const lines = yield* Effect.either(channel.receive)
        if (Either.isLeft(lines)) return
        let batch: Array<Incoming> = []
        for (const line of lines.right) {
          const message = classify(line, depth)
          if (message._tag !== "Reply") {
            batch.push(message)
            continue
          }
          if (batch.length > 0) yield* handle(batch)
          batch = []
          settle(message.message)
        }
        if (batch.length > 0) yield* handle(batch)
      }
    }).pipe(Effect.ensuring(hangUp))

  return {
    begin,
    request: (method, params) => Effect.suspend(() => begin(method, params)),
    notify,
    respond(id, outcome) {
      const body = Either.isRight(outcome) ? { result: outcome.right ?? null } : { error: outcome.left }
      const text = JSON.stringify({ jsonrpc: "2.0", id, ...body })
      const error = sizeError(text)
      channel.send([error === undefined ? text : JSON.stringify({ jsonrpc: "2.0", id, error })])
    },
    run,
  }
}

export const methodNotFound = (method: string): WireError => ({
  code: Code.methodNotFound,
  message: `Method not found: ${method.slice(0, 200)}`,
})
