import { spawn } from "node:child_process"
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import { homeFormat, newerFormat } from "../domain/formats.ts"
import { digText, parseJson } from "../domain/json.ts"
import type { Channel } from "../services/Channel.ts"
import { DaemonUnreachable } from "../services/DaemonSocket.ts"
import type { Home } from "../services/Home.ts"
import { connectDaemon } from "./DaemonSocket.ts"

/** The daemon would refuse such a home too, but only after its log had been opened there. */
function refusalOf(directory: string): string | undefined {
  const path = join(directory, homeFormat.file)
  const content = Either.try((): unknown => JSON.parse(readFileSync(path, "utf8")))
  return newerFormat(path, Either.getOrUndefined(content), homeFormat.schema)
}

/** V8's own limit lets a busy daemon grow by up to 80 MiB more, and it cannot be set once Node runs. */
const youngHeapLimit = "--max-semi-space-size=4"

/** Starts a daemon that outlives this process, and waits until it is ready or has found another one in its home. */
const launch = ({
  directory,
  socket,
  env,
  selfArgv: [node, ...args],
}: Home["Type"]): Effect.Effect<void, DaemonUnreachable> =>
  Effect.async((resume) => {
    const log = join(directory, "daemon.log")
    const fail = (cause: string): void =>
      resume(new DaemonUnreachable({ absent: false, message: `the daemon did not start: ${cause}` }))
    const refusal = refusalOf(directory)
    if (refusal !== undefined) return fail(refusal)
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 })
      const logFd = openSync(log, "a", 0o600)
      const daemon = spawn(node, [youngHeapLimit, ...args, "daemon", "run", "--ready-fd", "3"], {
        cwd: "/",
        // It runs in another folder, where a relative path would mean something else.
        env: { ...env, ACPMUX_HOME: directory, ...(env.ACPMUX_SOCKET ? { ACPMUX_SOCKET: socket } : {}) },
        detached: true,
        stdio: ["ignore", logFd, logFd, "pipe"],
      })
      closeSync(logFd)
      daemon.on("error", ({ message }) => fail(message)).unref()
      let said = ""
      daemon.stdio[3]
        ?.on("data", (chunk: Buffer) => (said += chunk.toString()))
        .on("close", () => {
          const status = Either.getOrUndefined(parseJson(said))
          const error = status === undefined ? `see ${log}` : digText(status, "error")
          if (error === undefined || digText(status, "reason") === "home.locked") resume(Effect.void)
          else fail(error)
        })
    } catch (error) {
      fail(digText(error, "message") ?? "")
    }
  })

/** Many clients may race here. One daemon wins the home's lock, and all of them connect to it. */
export const connectOrStart = (home: Home["Type"]): Effect.Effect<Channel, DaemonUnreachable, Scope.Scope> =>
  Effect.gen(function* () {
    // The holder of the lock may be starting, or stopping: so look often, and start one now and then.
    for (let attempt = 0; ; attempt++) {
      const connected = yield* Effect.either(connectDaemon(home.socket))
      if (Either.isRight(connected)) return connected.right
      if (!connected.left.absent) return yield* connected.left
      if (attempt === 400) {
        const message = `another daemon holds ${home.directory}, but does not listen on ${home.socket}. Check ACPMUX_SOCKET.`
        return yield* new DaemonUnreachable({ absent: false, message })
      }
      yield* attempt % 40 === 0 ? launch(home) : Effect.sleep("25 millis")
    }
  })
