// An agent's store arrives together with its chat, or nothing changes.
import { lstatSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { settle } from "../layers/daemon.ts"
import {
  claudeChat,
  claudeStore,
  codexStore,
  deliver,
  land,
  move,
  pack,
  refOf,
  refused,
  said,
  twoSides,
  usedChat,
  withFiles,
  withSession,
} from "./daemons.ts"
import { jsonLines } from "./support.ts"

const conversation = jsonLines([said("First prompt")])
const inClaude = (name) => `native/claude-project/.claude/projects/${name}.jsonl`
const storePathOf = ({ files }) => Object.keys(files).find((path) => path.startsWith("native/"))

const packedClaude = (records, options = { onDisk: true }) =>
  Effect.gen(function* () {
    const sides = yield* twoSides(options)
    const chat = yield* claudeChat(sides.here, records)
    return { ...sides, ...chat, bundle: yield* pack(sides.here, chat.sessionId) }
  })

/** The chat went from `here` to `there` and had a turn. `bundle` takes it back. */
const awayAndPacked = (options = { onDisk: true }) =>
  Effect.gen(function* () {
    const sides = yield* twoSides(options)
    const chat = yield* claudeChat(sides.here)
    yield* move(sides.here, sides.there, chat.sessionId, "peer")
    sides.there.machine.disk.appendFileSync(chat.storeOn(sides.there), jsonLines([said("Away")]))
    return { ...sides, ...chat, bundle: yield* pack(sides.there, chat.sessionId) }
  })
const bothTurns = conversation + jsonLines([said("Away")])

describe("a store, on a real disk", () => {
  it.scoped("lands for its new folder alone, private, without mode lines, junk or a half-written end", () =>
    Effect.gen(function* () {
      const modes = [
        { type: "permission-mode" },
        { type: "system", subtype: "Permission_Mode" },
        { type: "turn_context" },
      ]
      const store = `${jsonLines([said("First prompt", { permissionMode: "bypassPermissions" }), ...modes, [1]])}junk\n{"type":"us`
      const { there, bundle, agentSessionId, storeOn } = yield* packedClaude(store)
      expect(bundle.files[storePathOf(bundle)]).toMatch(/junk\n$/)

      const landed = yield* land(there, bundle, "web")
      expect(landed).toMatchObject({
        agentSessionId,
        arrival: { nativeRestored: 1, dropped: { permissionMode: 1, unreadable: 2 } },
      })
      expect(Object.values(there.filesIn(".claude"))).toEqual([conversation])
      expect([statSync(storeOn(there)).mode & 0o777, statSync(dirname(storeOn(there))).mode & 0o777]).toEqual([
        0o600, 0o700,
      ])
    }),
  )

  it.scoped.each([undefined, "web"])("keeps every byte of lines that straddle blocks (control: %s)", (control) =>
    Effect.gen(function* () {
      const lengths = [1, 100_000, 7, 700_000, ...Array(300).fill(1234)]
      const store = jsonLines(lengths.map((length, index) => said(`${index}é`.repeat(length / 2))))
      const { there, bundle, storeOn } = yield* packedClaude(store)
      yield* land(there, bundle, control)
      expect(readFileSync(storeOn(there), "utf8") === store).toBe(true)
    }),
  )

  it.scoped("is copied as it is without a guard, which skips foreign and existing files", () =>
    Effect.gen(function* () {
      const store = jsonLines([said("First prompt", { permissionMode: "plan" })])
      const { there, bundle, storeOn } = yield* packedClaude(store)
      yield* land(there, withFiles(bundle, { [inClaude("p/another-session")]: "{}\n", "native/x/.bashrc": "x" }))
      expect(Object.values(there.filesIn(".claude"))).toEqual([store])
      expect(there.filesIn(".bashrc")).toEqual({})

      const other = withSession(bundle, { id: "other" })
      const changed = withFiles(
        { ...other, manifest: { ...other.manifest, sessionId: "other" } },
        { [storePathOf(bundle)]: "{}\n" },
      )
      expect((yield* land(there, changed)).arrival.nativeRestored).toBe(0)
      expect(readFileSync(storeOn(there), "utf8")).toBe(store)
    }),
  )

  it.scoped("of Codex is found by family under CODEX_HOME, and keeps its path below that", () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides({ onDisk: true })
      const profileIn = ({ machine }, folder) => ({
        harnesses: {
          work: { argv: ["scripted", "{}"], family: "codex", env: { CODEX_HOME: join(machine.userHome, folder) } },
        },
      })
      here.machine.configure(profileIn(here, "one/.codex"))
      there.machine.configure(profileIn(there, "two/.codex"))
      const sessionId = yield* usedChat(here, { harness: "work" })
      const { agentSessionId: id } = yield* here.client.info(sessionId)
      const rollout = (cwd) => ({ type: "session_meta", payload: { id, cwd } })
      const settings = { type: "turn_context", payload: { approval_policy: "never" } }
      here.machine.write(join(here.machine.userHome, "one", codexStore(id)), jsonLines([rollout("/old"), settings]))
      yield* move(here, there, sessionId, "peer")
      expect(there.filesIn("two")).toEqual({ [codexStore(id)]: jsonLines([rollout(there.machine.project)]) })
    }),
  )

  it.scoped("that is a symlink does not leave the source", () =>
    Effect.gen(function* () {
      const { here } = yield* twoSides({ onDisk: true })
      const { sessionId, storeOn } = yield* claudeChat(here)
      const secret = join(here.machine.userHome, "secret")
      here.machine.disk.renameSync(storeOn(here), secret)
      symlinkSync(secret, storeOn(here))
      expect(storePathOf(yield* pack(here, sessionId))).toBeUndefined()
    }),
  )

  it.scoped("must be this session's own, once, under its own agent's label", () =>
    Effect.gen(function* () {
      const { there, bundle, agentSessionId: id } = yield* packedClaude()
      const strays = [
        inClaude("p/another-session"),
        inClaude(`p/x${id}`),
        inClaude(`p/${id}`),
        `native/codex-rollout/${codexStore(id)}`,
      ]
      for (const path of strays) {
        yield* refused(land(there, withFiles(bundle, { [path]: conversation }), "peer"), "transfer.native")
      }
      yield* refused(land(there, withSession(bundle, { agentSessionId: null }), "peer"), "transfer.native")
      const storeless = withFiles(bundle, { [storePathOf(bundle)]: undefined })
      for (const agentSessionId of ["", "short-7", "x".repeat(129), "../../settings", "has a space", "line-end\n"]) {
        yield* refused(land(there, withSession(storeless, { agentSessionId }), "peer"), "transfer.native")
      }
      expect([there.filesIn(".claude"), there.filesIn(".codex"), yield* there.chatIds()]).toEqual([{}, {}, []])
    }),
  )

  it.scoped("is refused when the agent has that session here, under any folder or as a symlink", () =>
    Effect.gen(function* () {
      const { there, bundle, agentSessionId, storeOn } = yield* packedClaude()
      const { machine } = there
      for (const path of [storeOn(there), join(machine.userHome, claudeStore(agentSessionId, "/elsewhere"))]) {
        machine.write(path, "mine\n")
        expect((yield* refused(land(there, bundle, "peer"), "transfer.session")).message).toContain(path)
        expect(Object.values(there.filesIn(".claude"))).toEqual(["mine\n"])
        machine.disk.rmSync(path)
      }
      symlinkSync(join(machine.userHome, "planted"), storeOn(there))
      yield* refused(land(there, bundle, "peer"), "transfer.session")
      expect(lstatSync(storeOn(there)).isSymbolicLink()).toBe(true)
      expect([there.filesIn("planted"), yield* there.chatIds()]).toEqual([{}, []])
    }),
  )

  it.scoped.each(["missing", "empty"])(
    "that is %s clears the id, so a session of this machine is not resumed",
    (kind) =>
      Effect.gen(function* () {
        const { there, bundle, storeOn } = yield* packedClaude()
        there.machine.write(storeOn(there), "mine\n")
        const landed = yield* land(
          there,
          withFiles(bundle, { [storePathOf(bundle)]: kind === "empty" ? "" : undefined }),
          "peer",
        )
        expect(landed).toMatchObject({ agentSessionId: null, arrival: { nativeRestored: 0 } })
        expect(Object.values(there.filesIn(".claude"))).toEqual(["mine\n"])
      }),
  )

  it.scoped("goes to one chat only when two claim it at once", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packedClaude()
      const twin = withSession({ ...bundle, manifest: { ...bundle.manifest, sessionId: "twin" } }, { id: "twin" })
      const receiveIds = yield* Effect.forEach([bundle, twin], (each) => deliver(there, each, there.guard("peer")))
      const finish = (receiveId) => there.ask("finish", { receiveId, cwd: there.machine.project })
      const [failures] = yield* Effect.partition(receiveIds, finish, { concurrency: 2 })
      expect(failures).toMatchObject([{ data: { reason: "transfer.session" } }])
      expect(Object.values(there.filesIn(".claude"))).toEqual([conversation])
    }),
  )

  it.scoped("replaces its own moved-away copy's on a move back", () =>
    Effect.gen(function* () {
      const { here, bundle, storeOn } = yield* awayAndPacked()
      expect((yield* land(here, bundle, "web")).arrival.notes).toEqual([])
      expect(Object.values(here.filesIn(".claude"))).toEqual([bothTurns])
      expect(readFileSync(storeOn(here), "utf8")).toBe(bothTurns)
    }),
  )

  it.scoped("leaves no second store when it comes back to another folder", () =>
    Effect.gen(function* () {
      const { here, bundle, agentSessionId } = yield* awayAndPacked()
      const cwd = join(here.machine.project, "inner")
      mkdirSync(cwd)
      yield* land(here, bundle, "web", { cwd })
      expect(here.filesIn(".claude")).toEqual({
        [claudeStore(agentSessionId, cwd).slice(".claude/".length)]: bothTurns,
      })
    }),
  )

  it.scoped("keeps the old one beside it if that was used while the chat was away", () =>
    Effect.gen(function* () {
      const { here, bundle, storeOn } = yield* awayAndPacked()
      here.machine.disk.appendFileSync(storeOn(here), jsonLines([said("Meanwhile")]))
      const { arrival } = yield* land(here, bundle, "web")
      expect(readFileSync(arrival.notes[0].split(" ").at(-1), "utf8")).toContain("Meanwhile")
      expect(readFileSync(storeOn(here), "utf8")).toBe(bothTurns)
    }),
  )

  it.scoped("cannot take over another session by way of the moved-away copy", () =>
    Effect.gen(function* () {
      const { here, bundle } = yield* awayAndPacked()
      here.machine.write(join(here.machine.userHome, claudeStore("local-session", here.machine.project)), "mine\n")
      const before = here.filesIn(".claude")
      const stores = { [storePathOf(bundle)]: undefined, [inClaude("p/local-session")]: conversation }
      yield* refused(
        land(here, withFiles(withSession(bundle, { agentSessionId: "local-session" }), stores), "web"),
        "transfer.session",
      )
      expect(here.filesIn(".claude")).toEqual(before)
    }),
  )
})

/** Restarts a side on a disk that first tells `hook.before` of each operation, an open file's included. */
function watchDisk(side) {
  const hook = { before: () => {} }
  const watched = (target, pathOf) =>
    new Proxy(target, {
      get: (_, name) =>
        typeof target[name] !== "function" || name === "close"
          ? target[name]?.bind?.(target)
          : async (...args) => {
              await hook.before(name, pathOf(args))
              const result = await target[name](...args)
              return name === "open" ? watched(result, () => args[0]) : result
            },
    })
  side.machine.promises = watched(side.machine.disk.promises, ([path]) => path)
  return Effect.as(side.restart, hook)
}

const diskError = (code) => Object.assign(new Error(`${code}: injected`), { code })

describe("a restore", () => {
  it.scoped("fails the finish when the agent's folder cannot be written, and works once it can", () =>
    Effect.gen(function* () {
      const { there, bundle } = yield* packedClaude()
      const hook = yield* watchDisk(there)
      const receiveId = yield* deliver(there, bundle, there.guard("web"))
      const finish = () => there.ask("finish", { receiveId, cwd: there.machine.project })
      // On another file system the store has to be copied, which has the most steps that can fail.
      const onAnotherDisk = (name, path) => {
        if (name === "link" && path.startsWith(there.machine.home)) throw diskError("EXDEV")
      }
      for (const [failing, code] of [
        ["mkdir", "EACCES"],
        ["write", "ENOSPC"],
        ["sync", "EIO"],
        ["link", "EPERM"],
      ]) {
        hook.before = (name, path) => {
          onAnotherDisk(name, path)
          if (name === failing && path.startsWith(join(there.machine.userHome, ".claude"))) throw diskError(code)
        }
        expect((yield* refused(finish(), "transfer.native")).message).toContain(code)
        expect([there.filesIn(".claude"), there.filesIn(".acpmux/sessions")]).toEqual([{}, {}])
      }
      hook.before = onAnotherDisk
      yield* finish()
      expect(Object.values(there.filesIn(".claude"))).toEqual([conversation])
    }),
  )

  it.scoped("never overwrites or removes a file that appears while it runs", () =>
    Effect.gen(function* () {
      const { there, bundle, storeOn } = yield* packedClaude()
      const hook = yield* watchDisk(there)
      const sameSize = conversation.toUpperCase()
      hook.before = (name) => name === "link" && there.machine.write(storeOn(there), sameSize)
      yield* refused(land(there, bundle, "web"), "transfer.native")
      expect(Object.values(there.filesIn(".claude"))).toEqual([sameSize])
    }),
  )

  const arrivals = {
    "a first arrival": Effect.map(packedClaude(undefined, {}), (all) => ({
      ...all,
      target: all.there,
      store: conversation,
    })),
    "a move back": Effect.map(awayAndPacked({}), (all) => ({ ...all, target: all.here, store: bothTurns })),
    "a move back to another folder": Effect.map(awayAndPacked({}), (all) => {
      const cwd = join(all.here.machine.project, "inner")
      all.here.machine.disk.mkdirSync(cwd)
      return { ...all, target: all.here, store: bothTurns, cwd }
    }),
  }
  const mishaps = {
    "an I/O error": () => Promise.reject(diskError("EIO")),
    "a cancelled request": (request) => Effect.runPromise(Effect.zipRight(Fiber.interrupt(request), settle)),
  }

  /** Finishes with a mishap at each step from `firstStep` on, until the chat lands. Gives the next step, if there is one. */
  const sweepFrom = (firstStep, arrival, mishap, struck) =>
    Effect.gen(function* () {
      const { target, bundle, sessionId, store, cwd = target.machine.project } = yield* arrival
      const hook = yield* watchDisk(target)
      // A folder that one try leaves behind would change the number of each later step.
      const agentHome = join(target.machine.userHome, ".claude")
      target.machine.disk.mkdirSync(dirname(join(target.machine.userHome, claudeStore("any", cwd))), {
        recursive: true,
      })
      const receiveId = yield* deliver(target, bundle, target.guard("web"))
      const snapshot = () => [".claude", ".acpmux/sessions", ".acpmux/transfers"].map(target.filesIn)
      const before = snapshot()

      for (let step = firstStep; ; step++) {
        let left = step
        const request = yield* Effect.fork(target.ask("finish", { receiveId, cwd }))
        hook.before = (name, path) => {
          if (--left !== 0) return undefined
          // A store is written beside the bundle, and then linked into the agent's home.
          const isStore = path.startsWith(agentHome) || (name === "write" && /checked\/\d+$/.test(path))
          struck.add(`${name} ${isStore ? "store" : "chat"}`)
          return mishap(request)
        }
        yield* Fiber.await(request)
        hook.before = () => {}
        // It is refused, but only once the finish has cleaned up.
        yield* refused(target.ask("write", { receiveId, path: "stray", offset: 0, data: "" }), "transfer.path")
        if ((yield* target.ask("status", { sessionId })).state !== "live") {
          expect(snapshot(), `step ${step}`).toEqual(before)
          continue
        }
        expect(Object.values(target.filesIn(".claude")), `step ${step}`).toEqual([store])
        expect((yield* target.ask("forget", refOf(bundle))).landed).toBe(true)
        return left > 0 ? undefined : step + 1
      }
    }).pipe(Effect.scoped)

  // Each step after the landing needs new daemons, so one case goes to the very end.
  it.scoped.each([
    ["a first arrival", "an I/O error", "link store"],
    ["a first arrival", "a cancelled request", "link store"],
    ["a move back", "an I/O error", "the end"],
    ["a move back", "a cancelled request", "link store"],
    ["a move back to another folder", "an I/O error", "link store"],
  ])(
    "on %s is whole or absent after %s at any step",
    ([arrival, mishap, goal]) =>
      Effect.gen(function* () {
        const struck = new Set()
        for (let step = 1; step !== undefined && !struck.has(goal);) {
          step = yield* sweepFrom(step, arrivals[arrival], mishaps[mishap], struck)
          yield* settle
        }
        expect([...struck]).toEqual(expect.arrayContaining(["write store", "sync store", "link store", "write chat"]))
      }),
    240_000,
  )
})
