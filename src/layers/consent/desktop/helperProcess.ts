// One launch of the helper, with secrets of its own.
import { randomBytes } from "node:crypto"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import { type DriverCommand, type Endpoint, helperProtocol } from "../../../domain/helperProtocol.ts"
import { digText, type JsonObject } from "../../../domain/json.ts"
import { lineChannel } from "../../../rpc/wire/channel.ts"
import { FileSystem } from "../../../services/FileSystem.ts"
import { Home } from "../../../services/Home.ts"
import { Processes } from "../../../services/Processes.ts"
import { connectSocket } from "../../DaemonSocket.ts"
import { socketPath } from "../../Home.ts"
import { signal } from "../../Processes.ts"
import { inspectPeer } from "../../system/socketPeer.ts"
import { desktopEnv } from "../driver/findDriver.ts"
import { endpointPath } from "../endpoint.ts"
import { eachObject, type JsonLines, jsonLines } from "../jsonLines.ts"
import { isAlive, type Pinned, pin } from "../pinned.ts"
import { releaseInput } from "../releaseInput.ts"
import { HostFailed, hostFailed } from "./daemonLink.ts"

interface HelperOptions {
  readonly folder: string
  readonly driver: DriverCommand
  readonly chatsOnly: boolean
  /** Called with the reason when the driver cannot start, and with nothing once it has. */
  readonly onDriver: (problem?: string) => void
}

export interface Helper {
  /** The verified host connection. */
  readonly lines: JsonLines
  readonly register: (daemonPid: number) => void
  readonly killDriver: () => void
}

const startDeadline = "30 seconds"
const newSecret = (): string => randomBytes(32).toString("hex")

const expect = (lines: JsonLines, isWanted: (message: JsonObject) => boolean): Effect.Effect<void, HostFailed> =>
  Effect.flatMap(
    Effect.orElseSucceed(lines.next, () => Either.left("")),
    (line) => {
      if (Either.isRight(line) && isWanted(line.right)) return Effect.void
      const cause = digText(Either.getOrUndefined(line), "error") ?? "it exited"
      return new HostFailed({ message: `the helper did not start: ${cause}` })
    },
  )

export const launchHelper = ({ folder, driver, chatsOnly, onDriver }: HelperOptions) =>
  Effect.gen(function* () {
    const home = yield* Home
    const fs = yield* FileSystem
    const fork = yield* FiberSet.makeRuntime<Home | Processes>()
    const socketAt = (name: string): string => socketPath(join(folder, name), join(folder, name))
    const endpoint: Endpoint = { protocol: helperProtocol, socket: socketAt("helper.sock"), secret: newSecret() }
    const hostSocket = socketAt("host.sock")
    const hostSecret = newSecret()

    // A helper that is killed leaves its driver typing, or a key down.
    let driverProcess: Pinned | undefined
    const stopDriver = Effect.suspend(() => {
      const running = driverProcess
      if (running === undefined) return Effect.void
      return Effect.zipRight(isAlive(running) ? signal(-running.pid, "SIGKILL") : Effect.void, releaseInput(driver.env))
    })
    yield* Effect.addFinalizer(() => stopDriver)

    const argv = [...home.selfArgv, "cua-helper"] as const
    const child = yield* (yield* Processes).spawn({ argv, env: desktopEnv(home.env), cwd: "/" })
    child.stderr.pipe(process.stderr, { end: false })
    const control = jsonLines(lineChannel(child.stdout, child.stdin))
    const { socket, secret } = endpoint
    control.send({
      type: "configure",
      socket,
      secret,
      host_socket: hostSocket,
      host_secret: hostSecret,
      driver,
      chats_only: chatsOnly,
    })
    yield* expect(control, ({ type, host_socket }) => type === "ready" && host_socket === hostSocket)

    function hear({ type, pid, error }: JsonObject): void {
      if (type !== "driver") return
      if (typeof pid === "number") driverProcess = pin(pid)
      else onDriver(typeof error === "string" ? error : undefined)
    }
    yield* Effect.forkScoped(eachObject(control, (message) => Effect.sync(() => hear(message))))

    const connection = yield* connectSocket(hostSocket)
    if (inspectPeer(connection, ({ pid }) => pid === child.pid) !== true) {
      return yield* new HostFailed({ message: `${hostSocket} is served by another program than the helper` })
    }
    const lines = jsonLines(lineChannel(connection, connection))
    lines.send({ secret: hostSecret })
    yield* expect(lines, ({ ok }) => ok === true)

    yield* Effect.acquireRelease(fs.writeAtomic(endpointPath(folder), JSON.stringify(endpoint)), () =>
      Effect.ignoreLogged(fs.remove(endpointPath(folder))),
    )
    const helper: Helper = {
      lines,
      register: (pid) => control.send({ type: "register_acpmux", pid }),
      killDriver: () => void fork(stopDriver),
    }
    return helper
  }).pipe(
    Effect.timeoutFail({ duration: startDeadline, onTimeout: () => ({ message: "the helper did not start in time" }) }),
    Effect.mapError(hostFailed),
  )
