import { Effect } from "effect"
import { expect } from "vitest"

/** History that is told to a fresh agent may quote a prompt too, but never ends in it. */
export const timesHeard = (world, text) =>
  world.all.flatMap(({ machine }) => machine.heard).filter((prompt) => prompt.endsWith(text)).length

export const listed = ({ client }) => Effect.map(client.call("_acpmux/sessions", {}), ({ sessions }) => sessions)

export const recordsOf = ({ client }, sessionId, promptId) =>
  Effect.map(client.events(sessionId, "mux"), (events) => events.filter(({ msg }) => msg.promptId === promptId))

/** No prompt is sent twice or before it is on disk, and one that did not run is reported as failed. */
export const expectOnce = (world, host, sessionId, promptId, text, { hasEnded }) =>
  Effect.gen(function* () {
    const times = timesHeard(world, text)
    const records = yield* recordsOf(host, sessionId, promptId)
    const ofKind = (wanted) => records.filter(({ kind }) => kind === wanted)
    expect(timesHeard(world, text), `times that ${promptId} was sent`).toBeLessThanOrEqual(1)
    expect(ofKind("turn_started").length, `turns of ${promptId}`).toBeLessThanOrEqual(1)
    if (times === 1) expect(ofKind("user_message"), `${promptId} was sent, so it is in the log`).toHaveLength(1)
    if (!hasEnded) return
    expect(ofKind("turn_result"), `results of ${promptId}`).toHaveLength(1)
    if (times === 0) expect(ofKind("turn_result")[0].msg.status, `${promptId} never ran`).toBe("failed")
  })
