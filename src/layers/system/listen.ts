import { lstatSync, rmSync, watch } from "node:fs"
import { createServer, type ListenOptions, type Server, type Socket } from "node:net"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { connectSocket } from "../DaemonSocket.ts"

export class ListenFailed extends Data.TaggedError("ListenFailed")<{ readonly message: string }> {}

/** Listens for the life of the scope. Closing never waits for a client. */
export const listen = (server: Server, options: ListenOptions): Effect.Effect<void, ListenFailed, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<void, ListenFailed>((resume) => {
      server.on("error", ({ message }) => resume(new ListenFailed({ message })))
      // A socket file follows the umask, and is created during this call.
      const umask = process.umask(0o177)
      try {
        server.listen(options, () => resume(Effect.void))
      } finally {
        process.umask(umask)
      }
    }),
    () => Effect.sync(() => server.close()),
  )

const infoOf = (path: string) => lstatSync(path, { throwIfNoEntry: false })

/** Removes a socket that nobody listens on, and nothing else. */
const clearStale = Effect.fnUntraced(function* (path: string) {
  const refuse = (cause: unknown): ListenFailed =>
    new ListenFailed({ message: `cannot listen on ${path}: ${String(cause)}` })
  const found = yield* Effect.try({ try: () => infoOf(path), catch: refuse })
  if (found === undefined) return
  if (!found.isSocket()) return yield* refuse("that is a file, not a socket. Move it away")
  if (yield* Effect.isSuccess(Effect.scoped(connectSocket(path)))) return yield* refuse("another program listens there")
  yield* Effect.try({ try: () => rmSync(path, { force: true }), catch: refuse })
})

/** Waits until a socket file is removed. Where that cannot be watched, it waits for ever. */
export const socketRemoved = (path: string): Effect.Effect<void> =>
  Effect.acquireUseRelease(
    Effect.try(() => watch(path).on("error", () => {})),
    (watcher) => Effect.async<void>((resume) => void watcher.on("change", () => infoOf(path) ?? resume(Effect.void))),
    (watcher) => Effect.sync(() => watcher.close()),
  ).pipe(Effect.orElse(() => Effect.never))

/** Serves a 0600 Unix socket, replacing a stale one. Each client is dropped when its handler ends. */
export const listenSocket = <R>(
  path: string,
  handle: (socket: Socket) => Effect.Effect<void, never, R>,
): Effect.Effect<void, ListenFailed, R | Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<R>()
    yield* clearStale(path)
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      socket.on("error", () => socket.destroy())
      // An empty write fails only if the client is gone altogether, and has not just stopped sending.
      socket.once("end", () => socket.writable && socket.write(""))
      fork(
        Effect.ensuring(
          handle(socket),
          Effect.sync(() => socket.destroy()),
        ),
      )
    })
    yield* listen(server, { path, backlog: 4096 })
  })
