import { spawn as nodeSpawn } from "node:child_process"
import { accessSync, constants, statSync } from "node:fs"
import { delimiter, isAbsolute, join } from "node:path"
import { setTimeout as pause } from "node:timers/promises"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import { digText } from "../domain/json.ts"
import { type Child, type Command, type ExitStatus, Processes, SpawnFailed } from "../services/Processes.ts"
import { hasMembers, isGroupRunning } from "./system/processTable.ts"

type Service = Processes["Type"]

/** A negative pid names a process group. One that is gone already is fine. */
export const signal = (pid: number, name: NodeJS.Signals): Effect.Effect<void> =>
  Effect.ignore(Effect.try({ try: () => process.kill(pid, name), catch: () => "gone" as const }))

type Started = Child & { readonly hasExited: () => boolean }

/** `take` runs before the program can have ended, which is when Node drops any output that has no reader. */
const start = <A>(
  { argv: [program, ...args], env, cwd, foreground }: Command,
  take: (child: Started) => A,
): Effect.Effect<A, SpawnFailed> =>
  Effect.async((resume) => {
    const fail = (error: unknown): void =>
      resume(new SpawnFailed({ code: digText(error, "code") ?? "", message: digText(error, "message") ?? "" }))
    try {
      const child = nodeSpawn(program, args, { env, cwd, detached: foreground !== true })
      child.on("error", fail)
      if (child.pid === undefined) return
      const exited = Deferred.unsafeMake<ExitStatus>(FiberId.none)
      child.once("exit", (code, signal) => Deferred.unsafeDone(exited, Exit.succeed({ code, signal })))
      // A program may end without reading its input.
      child.stdin.on("error", () => {})
      const { pid, stdin, stdout, stderr } = child
      const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null
      resume(Effect.succeed(take({ pid, stdin, stdout, stderr, exited: Deferred.await(exited), hasExited })))
    } catch (error) {
      fail(error)
    }
  })

const stop = Effect.fnUntraced(function* (child: Started, { foreground, grace = "2 seconds" }: Command) {
  const target = foreground ? child.pid : -child.pid
  // An adapter exits before the agent that it runs, which may still be writing its store.
  const allExited = Effect.gen(function* () {
    yield* child.exited
    while (!foreground && isGroupRunning(child.pid)) yield* Effect.promise(() => pause(10))
  }).pipe(Effect.interruptible)
  if (!child.hasExited()) {
    child.stdin.end()
    yield* signal(target, "SIGTERM")
    yield* Effect.timeoutOption(allExited, grace)
  }
  if (child.hasExited() && (foreground || !hasMembers(child.pid))) return
  // Also after a clean exit, which leaves its children running.
  yield* signal(target, "SIGKILL")
  yield* child.exited
  yield* Effect.timeoutOption(allExited, "1 second")
})

const release = (child: Started, command: Command): Effect.Effect<void> =>
  Effect.map(stop(child, command), () => {
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy()
  })

const spawn: Service["spawn"] = (command) =>
  Effect.acquireRelease(start(command, identity), (child) => release(child, command))

interface Outputs {
  readonly stdout: Buffer
  readonly stderr: string
}

/** A move runs dozens of short programs, and Node's own collectors would add a millisecond to each. */
function collect(child: Child): Effect.Effect<Outputs, SpawnFailed> {
  const outputs = Deferred.unsafeMake<Outputs, SpawnFailed>(FiberId.none)
  const chunks: Record<keyof Outputs, Array<Buffer>> = { stdout: [], stderr: [] }
  let open = 2
  const fail = (error: Error): void =>
    Deferred.unsafeDone(outputs, Exit.fail(new SpawnFailed({ code: "EIO", message: String(error) })))
  function end(): void {
    if (--open > 0) return
    const [stdout, stderr] = [Buffer.concat(chunks.stdout), Buffer.concat(chunks.stderr).toString()]
    Deferred.unsafeDone(outputs, Exit.succeed({ stdout, stderr }))
  }
  for (const name of ["stdout", "stderr"] as const) {
    child[name]
      .on("data", (chunk: Buffer) => chunks[name].push(chunk))
      .on("error", fail)
      .on("end", end)
  }
  return Deferred.await(outputs)
}

const run: Service["run"] = (command, input) =>
  Effect.acquireUseRelease(
    start(command, (child) => ({ child, outputs: collect(child) })),
    ({ child, outputs }) => {
      child.stdin.end(input)
      return Effect.zipWith(outputs, child.exited, (texts, status) => ({ ...status, ...texts }))
    },
    ({ child }) => release(child, command),
  )

/** It blocks, as starting a program does. A failed promise for each folder on PATH would cost fifty times as much. */
function isProgram(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false
    accessSync(path, constants.X_OK)
    return true
  } catch {
    return false
  }
}

const which: Service["which"] = (program, env) =>
  Effect.sync(() => {
    // A relative PATH entry would run a program from whatever folder a chat is in.
    const folders = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder))
    return (isAbsolute(program) ? [program] : folders.map((folder) => join(folder, program))).find(isProgram)
  })

export const layer: Layer.Layer<Processes> = Layer.succeed(Processes, { spawn, run, which })
