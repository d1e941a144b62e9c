import { writeFile } from "node:fs/promises"
import { delimiter, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import type { Config } from "../../domain/config.ts"
import { dig, digText, type JsonObject, parseJson } from "../../domain/json.ts"
import { abbreviate, shellQuote } from "../../domain/text.ts"
import { driverError, makeDriverClient } from "../../layers/consent/driver/driverClient.ts"
import { signal } from "../../layers/Processes.ts"
import { processEntry } from "../../layers/system/processTable.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import type { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"
import { CliError } from "../support/runVerb.ts"
import { ensure, type Story } from "./stage.ts"

const longText = "and so on ".repeat(1000)

const failed = ({ message }: { readonly message: string }): CliError => new CliError({ message })

/** Gives the file that stands for the screen. The agent also gets `acpmux` on its PATH. */
const setUp = Effect.fnUntraced(function* ({ userHome, directory, selfArgv, env }: Home["Type"]) {
  const fs = yield* FileSystem
  const screen = join(userHome, "screen")
  const path = [userHome, env.PATH].join(delimiter)
  const config: Config = {
    harnesses: { alpha: { argv: [...selfArgv, "scripted-agent"], family: "alpha", env: { PATH: path } } },
    computerUse: { driver: { argv: [...selfArgv, "cua-helper", "scripted-driver", screen] } },
  }
  yield* fs.writeAtomic(join(directory, "config.json"), JSON.stringify(config))
  yield* fs.writeAtomic(screen, "Name: ")
  const shim = `#!/bin/sh\nexec ${selfArgv.map(shellQuote).join(" ")} "$@"\n`
  yield* Effect.promise(() => writeFile(join(userHome, "acpmux"), shim, { mode: 0o700 }))
  return screen
})

/** Starts the desktop and the bridge that an agent would get. Gives a way to call its tools. */
const startTools = Effect.fnUntraced(function* ({ selfArgv, env, userHome }: Home["Type"]) {
  const processes = yield* Processes
  const start = (verb: string) => processes.spawn({ argv: [...selfArgv, verb], env, cwd: userHome })
  const desktop = yield* start("desktop")
  // Its first line says that it is ready.
  yield* Effect.mapError(lineChannel(desktop.stdout, desktop.stdin).receive, () =>
    failed({ message: `acpmux desktop did not start. ${desktop.stderr.read(desktop.stderr.readableLength) ?? ""}` }),
  )
  const bridge = yield* start("cua-mcp")
  const client = yield* makeDriverClient(lineChannel(bridge.stdout, bridge.stdin))
  yield* Effect.forkScoped(client.run)
  yield* Effect.mapError(client.connect, failed)
  return (name: string, args: JsonObject) =>
    Effect.tryPromise({ try: (signal) => client.call({ name, arguments: args }, signal), catch: driverError }).pipe(
      Effect.mapBoth({
        onFailure: failed,
        onSuccess: (result) => digText([dig(result, "content")].flat()[0], "text") ?? "",
      }),
    )
})

/** `acpmux daemon stop` is refused just after an agent has typed, since those keys may have sent it. */
const endDaemon = (pid: number): Effect.Effect<unknown> =>
  Effect.zipRight(
    signal(pid, "SIGTERM"),
    Effect.repeat(Effect.void, { schedule: Schedule.spaced(10), until: () => processEntry(pid) === undefined }),
  )

export const story: Story = {
  title: "Let an agent use the screen",
  play: Effect.fnUntraced(function* ({ machine, narrate, show }) {
    const { acpmux, home } = yield* machine("desk")
    const screen = (yield* FileSystem).readText(yield* setUp(home))

    yield* narrate("This machine joins a team and hosts a scripted screen for MCP clients.")
    yield* acpmux(["host", "join", "--team", "acme"])
    const status = parseJson(yield* acpmux(["daemon", "status", "--json"], { isHidden: true }))
    yield* Effect.addFinalizer(() => endDaemon(Number(dig(Either.getOrUndefined(status), "pid"))))
    const call = yield* startTools(home)
    const begin = (name: string, args: JsonObject) =>
      Effect.zipRight(show(`tool ${name} ${abbreviate(JSON.stringify(args), 40)}`), call(name, args))
    const answers = (expected: string) => (answer: string) =>
      Effect.zipRight(show(`-> ${answer}`), ensure(answer.startsWith(expected), `the tool would answer ${expected}`))
    const use = (name: string, args: JsonObject, expected: string) =>
      Effect.flatMap(begin(name, args), answers(expected))

    yield* narrate("Nothing is granted, and an agent cannot grant itself anything.")
    yield* use("screenshot", {}, "consent_required")
    const said = yield* acpmux(["run", "--policy", "approve-all", "!run acpmux host consent grant --screen"])
    yield* ensure(said.includes("only the person can grant"), "the agent's own grant would be refused")

    yield* narrate("The person lets agents look, and then type.")
    yield* acpmux(["host", "consent", "grant", "--screen"])
    yield* use("screenshot", {}, "Name:")
    yield* use("type_text", { text: "Ada " }, "consent_required")
    yield* acpmux(["host", "consent", "grant", "--control", "--for", "10m"])
    yield* use("type_text", { text: "Ada " }, "typed")

    yield* narrate("A revoke stops typing that has begun.")
    const before = (yield* screen).length
    const typing = yield* Effect.fork(begin("type_text", { text: longText }))
    const begun = Effect.repeat(screen, { schedule: Schedule.spaced(10), until: (text) => text.length > before })
    yield* Effect.raceFirst(begun, Effect.flatten(typing.await))
    yield* acpmux(["host", "consent", "revoke"])
    yield* Effect.flatMap(Fiber.join(typing), answers("consent_required"))
    const typed = (yield* screen).length - before
    yield* Effect.sleep("100 millis")
    yield* ensure((yield* screen).length - before === typed, "the typing would stop")
    yield* narrate(`It stopped after ${typed} of ${longText.length} characters. The log holds none of them.`)
    const log = yield* acpmux(["host", "consent", "log"])
    yield* ensure(!log.includes("Ada") && !log.includes("and so on"), "the log would hold no typed text")
  }),
}
