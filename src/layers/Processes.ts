import { spawn as nodeSpawn } from "node:child_process"
import { access, constants, stat } from "node:fs/promises"
import { delimiter, isAbsolute, join } from "node:path"
import { setTimeout as pause } from "node:timers/promises"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Layer from "effect/Layer"
import { digText } from "../domain/json.ts"
import { type Child, type Command, type ExitStatus, Processes, SpawnFailed } from "../services/Processes.ts"
import { isGroupRunning } from "./system/processTable.ts"

type Service = Processes["Type"]

/** A negative pid names a process group. One that is gone already is fine. */
export const signal = (pid: number, name: NodeJS.Signals): Effect.Effect<void> =>
  Effect.ignore(Effect.try({ try: () => process.kill(pid, name), catch: () => "gone" as const }))

type Started = Child & { readonly hasExited: Effect.Effect<boolean> }

const start = ({ argv: [program, ...args], env, cwd, foreground }: Command): Effect.Effect<Started, SpawnFailed> =>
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
      resume(
        Effect.succeed({
          pid,
          stdin,
          stdout,
          stderr,
          exited: Deferred.await(exited),
          hasExited: Deferred.isDone(exited),
        }),
      )
    } catch (error) {
      fail(error)
    }
  })

const spawn: Service["spawn"] = (command) =>
  Effect.acquireRelease(start(command), (child) =>
    Effect.gen(function* () {
      const target = command.foreground ? child.pid : -child.pid
      // An adapter exits before the agent that it runs, which may still be writing its store.
      const allExited = Effect.gen(function* () {
        yield* child.exited
        while (!command.foreground && isGroupRunning(child.pid)) yield* Effect.promise(() => pause(10))
      }).pipe(Effect.interruptible)
      if (!(yield* child.hasExited)) {
        child.stdin.end()
        yield* signal(target, "SIGTERM")
        yield* Effect.timeoutOption(allExited, command.grace ?? "2 seconds")
      }
      // Also after a clean exit, which leaves its children running.
      yield* signal(target, "SIGKILL")
      yield* child.exited
      yield* Effect.timeoutOption(allExited, "1 second")
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy()
    }),
  )

const run: Service["run"] = Effect.fnUntraced(function* (command, input) {
  const child = yield* spawn(command)
  child.stdin.end(input)
  const [stdout, stderr] = yield* Effect.tryPromise({
    try: () => Promise.all([child.stdout.toArray(), child.stderr.toArray()]),
    catch: (error) => new SpawnFailed({ code: "EIO", message: String(error) }),
  })
  return { ...(yield* child.exited), stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString() }
}, Effect.scoped)

const isProgram = (path: string): Promise<boolean> =>
  access(path, constants.X_OK)
    .then(async () => (await stat(path)).isFile())
    .catch(() => false)

const which: Service["which"] = (program, env) =>
  Effect.promise(async () => {
    // A relative PATH entry would run a program from whatever folder a chat is in.
    const folders = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder))
    const paths = isAbsolute(program) ? [program] : folders.map((folder) => join(folder, program))
    const found = await Promise.all(paths.map(isProgram))
    return paths[found.indexOf(true)]
  })

export const layer: Layer.Layer<Processes> = Layer.succeed(Processes, { spawn, run, which })
