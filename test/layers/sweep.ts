// Plays a scenario once for each operation at which a disk can fail, and checks the promises after each recovery.
//
// A scenario has `hosts` (the options of each machine), `setUp(world)`, named `steps` that a client may repeat,
// `check(world, isDone)` for what must hold at any time, and `finish(world)` for what must hold at the end.
import { Cause, Effect, Exit, Fiber, Scope, TestClock } from "effect"
import { SpawnFailed } from "../../src/services/Processes.ts"
import { seeded } from "../brief/support/random.ts"
import { makeMachine, startDaemon } from "./daemon.ts"
import { faultyDisk } from "./faults.ts"

export const faults = {
  "power cut": { kind: "crash", recover: (host) => host.powerCut() },
  "torn power cut": { kind: "crash", recover: (host, random) => host.powerCut(random) },
  /** What was not synced can still be read, until the power cut that follows the retry. */
  kill: { kind: "crash", recover: (host) => host.kill },
  ENOSPC: { kind: "ENOSPC", recover: () => Effect.void },
  EIO: { kind: "EIO", recover: () => Effect.void },
  "EIO, then a power cut": { kind: "EIO in a change", recover: (host, random) => host.powerCut(random) },
  /** The second one hits whatever cleans up after the first. */
  "EIO twice, then a kill": { kind: "EIO twice", recover: (host) => host.kill },
}

const tick = Effect.promise(() => new Promise((done) => setImmediate(done)))

/** A machine whose daemon can die at any moment, and takes its agents and connections along. */
function makeHost(options, skipsSync) {
  const disk = faultyDisk({ skipsSync })
  const machine = makeMachine({ ...options, fs: disk.fs })
  disk.syncAll()
  let life

  const boot = Effect.gen(function* () {
    const { promises, unmount } = disk.mount()
    const scope = yield* Scope.make()
    let isDead = false
    const die = () => {
      isDead = true
      unmount()
      host.client?.hangUp()
      for (const child of machine.spawned) child.stdin.destroy()
    }
    life = { scope, die }
    const spawn = (command) =>
      Effect.suspend(() => (isDead ? new SpawnFailed({ code: "EIO", message: "" }) : machine.processes.spawn(command)))
    const running = { ...machine, promises, processes: { ...machine.processes, spawn } }
    host.daemon = yield* Scope.extend(startDaemon(running), scope)
    host.client = yield* Scope.extend(host.daemon.connect(), scope)
  })
  const close = Effect.suspend(() => (life === undefined ? Effect.void : Scope.close(life.scope, Exit.void)))
  const die = () => life?.die()
  const off = Effect.zipRight(Effect.sync(die), close)

  const host = {
    disk,
    machine,
    boot,
    die,
    off,
    restart: Effect.zipRight(close, boot),
    kill: Effect.zipRight(off, boot),
    powerCut: (random) => Effect.all([off, Effect.sync(() => disk.powerCut(random)), boot]),
  }
  return host
}

/** Moves the clock only while nothing else can happen. Gives `Exit`, or throws if a simulated minute is not enough. */
const patiently = (world, effect) =>
  Effect.gen(function* () {
    const activity = () => world.all.reduce((sum, { disk, client }) => sum + disk.activity + client?.received.length, 0)
    const fiber = yield* Effect.fork(effect)
    for (let quiet = 0, seconds = 0, before; fiber.unsafePoll() === null; yield* tick) {
      quiet = before === (before = activity() || 0) ? quiet + 1 : 0
      if (quiet < 200) continue
      // Whatever waits for space gets it in the end.
      if (seconds === 3) for (const { disk } of world.all) disk.relent()
      if (seconds++ === 60) return yield* Effect.zipRight(Fiber.interruptFork(fiber), Effect.dieMessage("it hangs"))
      yield* TestClock.adjust("1 second")
      quiet = 0
    }
    return fiber.unsafePoll()
  })

/** Gives the operations that were counted. */
const play = (scenario, { side, fault, at, skipsSync }) =>
  Effect.gen(function* () {
    const hosts = Object.entries(scenario.hosts).map(([name, options]) => [name, makeHost(options, skipsSync)])
    const world = { ...Object.fromEntries(hosts), all: hosts.map(([, host]) => host) }
    const victim = world[side]
    const steps = Object.entries(scenario.steps)
    let done = 0
    let stage = "set-up"
    let armed

    const must = (effect) => Effect.flatten(patiently(world, effect))
    const isDone = (name) => {
      if (!Object.hasOwn(scenario.steps, name)) throw new Error(`there is no step ${name}`)
      return steps.slice(0, done).some(([each]) => each === name)
    }
    const staged = (name, make) =>
      Effect.suspend(() => {
        stage = name
        return make()
      })
    const check = (when) => must(staged(when, () => scenario.check(world, isDone)))
    const step = (note) => staged(note + steps[done][0], () => Effect.map(steps[done][1](world), () => done++))

    const run = Effect.gen(function* () {
      for (const host of world.all)
        yield* Effect.zipLeft(
          host.boot,
          Effect.addFinalizer(() => host.off),
        )
      yield* must(scenario.setUp(world))
      for (const { disk } of world.all) disk.syncAll()

      const { kind, recover } = faults[fault]
      armed = victim.disk.arm(kind, at, kind === "crash" ? victim.die : undefined)
      while (done < steps.length && armed.struck === undefined) {
        const exit = yield* patiently(world, step(""))
        if (Exit.isFailure(exit) && (armed.struck === undefined || Cause.isDie(exit.cause))) return yield* exit
      }
      victim.disk.mend()
      world.struck = armed.struck
      yield* must(recover(victim, seeded(at)))
      yield* check("the fault")

      if (done < steps.length) yield* must(step("the retry of "))
      // The retry may have built on something that is there but was never synced.
      if (!fault.includes("power cut"))
        yield* Effect.zipRight(must(victim.powerCut()), check("a retry and a power cut"))

      while (done < steps.length) yield* must(step("the later step "))
      yield* check("the last step")
      yield* must(scenario.finish?.(world) ?? Effect.void)
      return armed.seen
    })
    return yield* Effect.catchAllCause(Effect.scoped(run), (cause) =>
      Effect.fail(`${fault} at ${at} (${armed?.struck}), after ${stage}: ${Cause.squash(cause)?.message}`),
    )
  })

/**
 * Gives the number of points that were tried, and what went wrong at each that failed.
 * With `stride`, it tries only every so many points, from `start` on.
 */
export const sweep = (scenario, { side, fault, start = 0, stride = 1, skipsSync, stopsAt = 10 }) =>
  Effect.gen(function* () {
    const clean = yield* Effect.either(play(scenario, { side, fault, at: Infinity, skipsSync }))
    if (clean._tag === "Left") return { points: 1, broken: [clean.left] }
    const broken = []
    let points = 1
    for (let at = start; at < clean.right.length && broken.length < stopsAt; at += stride, points++) {
      yield* Effect.catchAll(play(scenario, { side, fault, at, skipsSync }), (text) =>
        Effect.succeed(broken.push(text)),
      )
    }
    return { points, broken }
  })
