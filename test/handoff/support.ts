import { Effect } from "effect"
import { setUp } from "../layers/daemon.ts"

export const checkpoint = { ref: "abc123", attest: true }

/** The handoff methods of one client, with the usual params filled in. */
export function handoffsOf(client, sessionId) {
  const params = {
    prepare: (more = {}) => ({ sessionId, harness: "beta", handoffKey: "key", ...more }),
    get: ({ handoffId }) => ({ handoffId }),
    draft: ({ handoffId, revision }, draftKey, text, more = {}) => ({
      handoffId,
      revision,
      draftKey,
      capsule: { text },
      ...more,
    }),
    start: ({ handoffId, revision }, more = {}) => ({ handoffId, revision, checkpoint, ...more }),
    discard: ({ handoffId }) => ({ handoffId }),
  }
  const each = (send) =>
    Object.fromEntries(
      Object.entries(params).map(([name, make]) => [name, (...args) => send(`_acpmux/handoff_${name}`, make(...args))]),
    )
  return { ...each(client.call), refused: each(client.refusal) }
}

/** A source chat on `alpha` that has had one turn. */
export const withSource = (chat = {}, options = {}) =>
  Effect.gen(function* () {
    const world = yield* setUp(options)
    const source = yield* world.client.newChat({ name: "fix", ...chat })
    yield* world.client.prompt(source, "Add a retry flag")
    const extend = (from) => ({
      ...from,
      source,
      handoffs: handoffsOf(from.client, source),
      restart: Effect.map(from.restart, extend),
    })
    return extend(world)
  })

export const capsulesHeard = (machine) => machine.heard.filter((prompt) => prompt.includes("Checkpoint: "))

export const chatCount = (client) => Effect.map(client.call("_acpmux/status", {}), ({ sessions }) => sessions)

export const recordPath = (machine, { handoffId }) => `${machine.home}/handoffs/${handoffId}.json`

/** Rewrites a stored record, to stand for a daemon that died at that point. */
export function rewindRecord(machine, handoff, fields) {
  const path = recordPath(machine, handoff)
  machine.write(path, { ...JSON.parse(machine.disk.readFileSync(path, "utf8")), ...fields })
}
