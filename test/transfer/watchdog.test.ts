// What the daemons do about a move whose mover has gone.
import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { lineChannel } from "../../src/rpc/wire/channel.ts"
import { settle, until } from "../layers/daemon.ts"
import { deliver, land, logPath, messages, pack, refused, twoSides, usedChat } from "./daemons.ts"
import { PassThrough } from "node:stream"

const to = { socket: "/run/b.sock" }

/** The watchdog reads the disk between its sleeps, so time passes in steps. */
const pass = (seconds) => Effect.all([settle, TestClock.adjust(`${seconds} seconds`), settle, settle])

const sides = Effect.gen(function* () {
  const { here, there } = yield* twoSides()
  const sessionId = yield* usedChat(here)
  const state = Effect.map(
    Effect.suspend(() => here.ask("status", { sessionId })),
    (status) => status.state,
  )
  const becomes = (wanted) => until(() => Effect.map(state, (found) => found === wanted))
  return { here, there, sessionId, state, becomes, connect: () => here.machine.sockets.set(to.socket, there.daemon) }
})

describe("the watchdog", () => {
  it.scoped("aborts a move that was not read to its end, 300 s after the last read or renewal", () =>
    Effect.gen(function* () {
      const { here, sessionId, state, becomes } = yield* sides
      const { transferId } = yield* here.ask("begin", { sessionId })
      yield* pass(299)
      yield* here.ask("read", { transferId, path: logPath })
      yield* pass(299)
      yield* here.ask("renew", { transferId })
      yield* pass(299)
      expect(yield* state).toBe("moving")
      yield* pass(1)
      yield* becomes("live")
      expect(yield* messages(here, sessionId, "transfer_aborted")).toEqual([{ transferId, reason: "stalled" }])
      yield* refused(here.ask("read", { transferId, path: "session.json" }), "transfer.unknown")
      expect(here.filesIn(".acpmux/transfers")).toEqual({})
    }),
  )

  it.scoped.each([false, true])("commits a move that landed (restart: %s)", (restarts) =>
    Effect.gen(function* () {
      const { here, there, sessionId, becomes, connect } = yield* sides
      connect()
      yield* land(there, yield* pack(here, sessionId, { to }), "peer")
      if (restarts) yield* here.restart
      yield* pass(300)
      yield* becomes("moved")
      expect((yield* here.client.info(sessionId)).movedTo).toEqual({ ...to, sessionId })
    }),
  )

  it.scoped("aborts one that did not, which a mover that wakes up can then no longer finish", () =>
    Effect.gen(function* () {
      const { here, there, sessionId, becomes, connect } = yield* sides
      connect()
      const bundle = yield* pack(here, sessionId, { to })
      const receiveId = yield* deliver(there, bundle, there.guard("peer"))
      yield* pass(300)
      yield* becomes("live")
      yield* refused(there.ask("finish", { receiveId, cwd: there.machine.project }), "transfer.unknown")
      yield* refused(land(there, bundle, "peer"), "transfer.forgotten")
    }),
  )

  it.scoped("keeps the chat frozen while the target is away or silent, and settles once it answers", () =>
    Effect.gen(function* () {
      const { here, there, sessionId, state, becomes, connect } = yield* sides
      yield* land(there, yield* pack(here, sessionId, { to }), "peer")
      yield* pass(300)
      expect(yield* state).toBe("moving")

      const heard = new PassThrough()
      here.machine.sockets.set(to.socket, {
        open: () => Effect.succeed({ channel: lineChannel(new PassThrough(), heard) }),
      })
      yield* pass(300)
      yield* until(() => heard.readableLength > 0)
      yield* pass(30)
      expect(yield* state).toBe("moving")

      connect()
      yield* pass(300)
      yield* becomes("moved")
    }),
  )

  it.scoped("never guesses when all was read and no target was named", () =>
    Effect.gen(function* () {
      const { here, sessionId, state } = yield* sides
      yield* pack(here, sessionId)
      for (let starts = 0; starts < 2; starts++) {
        yield* pass(301)
        expect(yield* state).toBe("moving")
        yield* here.restart
      }
    }),
  )

  it.scoped("counts files that were read before a restart", () =>
    Effect.gen(function* () {
      const { here, sessionId, state } = yield* sides
      const { transferId, files } = yield* here.ask("begin", { sessionId })
      for (const { path } of files.slice(1)) yield* here.ask("read", { transferId, path })
      yield* here.restart
      yield* here.ask("read", { transferId, path: files[0].path })
      yield* pass(301)
      expect(yield* state).toBe("moving")
    }),
  )
})

it.scoped("what a move left untouched for a day is swept, unless a chat is still in it", () =>
  Effect.gen(function* () {
    // The disk stamps files with the real time.
    yield* TestClock.setTime(Date.now())
    const { here, there, sessionId } = yield* sides
    const bundle = yield* pack(here, sessionId)
    const receiveId = yield* deliver(there, bundle)
    const staged = (side) => Object.keys(side.filesIn(".acpmux/transfers")).length

    const restartAfter = (hours) =>
      Effect.all([
        here.daemon.stop,
        there.daemon.stop,
        TestClock.adjust(`${hours} hours`),
        here.restart,
        there.restart,
        settle,
      ])
    yield* restartAfter(23)
    expect(staged(there)).toBeGreaterThan(0)
    yield* restartAfter(2)
    yield* until(() => staged(there) === 0)
    yield* refused(there.ask("finish", { receiveId }), "transfer.unknown")
    expect((yield* here.ask("read", { transferId: bundle.manifest.transferId, path: logPath })).eof).toBe(true)
  }),
)
