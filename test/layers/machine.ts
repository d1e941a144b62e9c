// A machine in memory: its disk, and scripted agents that run inside the test's process.
import { PassThrough } from "node:stream"
import { Deferred, Effect, Exit, FiberId } from "effect"
import { memfs } from "memfs"
import { runScriptedAgent } from "../../src/cli/scripted/agent.ts"
import { SpawnFailed } from "../../src/services/Processes.ts"

/** A profile for config.json. `quirks` are those of the scripted agent, such as `{modes: ["default", "auto"]}`. */
export const agent = (family, quirks = {}) => ({ argv: ["scripted", JSON.stringify({ ...quirks })], family })

function scriptedProcesses(machine) {
  const stores = new Map()
  const start = (command) => {
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()]
    const exited = Deferred.unsafeMake(FiberId.none)
    const child = { pid: 1000 + machine.spawned.length, stdin, stdout, stderr, exited: Deferred.await(exited), command }
    child.exit = (code) => {
      child.isGone = true
      if (stdout.writable) stdout.end()
      Deferred.unsafeDone(exited, Exit.succeed({ code, signal: null }))
    }
    const store = {
      read: (id) => (machine.agentsForget ? undefined : stores.get(id)?.slice()),
      append(id, prompt) {
        stores.set(id, [...(stores.get(id) ?? []), prompt])
        machine.heard.push(prompt)
      },
    }
    const quirks = JSON.parse(command.argv.at(-1))
    runScriptedAgent({ input: stdin, output: stdout, env: command.env, exit: child.exit, store }, quirks)
    machine.spawned.push(child)
    return child
  }
  const missing = () => Effect.fail(new SpawnFailed({ code: "ENOENT", message: "not installed" }))
  return {
    spawn: (command) =>
      command.argv.includes("scripted")
        ? Effect.acquireRelease(
            Effect.sync(() => start(command)),
            (child) => Effect.sync(() => child.exit(0)),
          )
        : missing(),
    run: missing,
    which: () => Effect.succeed(undefined),
  }
}

/**
 * `machine.disk` is a synchronous `fs`, and `machine.promises` is what its daemons use. `machine.heard` has every prompt
 * that any agent got, across restarts. Pass `fs: nodeFs` and a real `userHome` to use the real disk.
 */
export function makeMachine({ config = {}, userHome = "/home/user", fs = memfs().fs, env = {} } = {}) {
  const machine = {
    disk: fs,
    promises: fs.promises,
    userHome,
    home: `${userHome}/.acpmux`,
    project: `${userHome}/project`,
    env: { HOME: userHome, ...env },
    /** The other daemons that its own can reach, by socket path. */
    sockets: new Map(),
    heard: [],
    spawned: [],
    agentsForget: false,
    write(path, content) {
      fs.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true })
      fs.writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content))
    },
    configure(settings) {
      const harnesses = { alpha: agent("alpha"), beta: agent("beta"), ...settings.harnesses }
      machine.write(`${machine.home}/config.json`, { ...settings, harnesses })
    },
  }
  machine.processes = scriptedProcesses(machine)
  fs.mkdirSync(machine.project, { recursive: true })
  machine.configure(config)
  return machine
}
