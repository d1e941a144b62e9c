// Chats written onto a machine in memory, and read through a daemon over the wire.
import { Effect } from "effect"
import { makeMachine, setUp } from "../../layers/daemon.ts"
import { formats, jsonLines } from "./formats.ts"
import { seeded } from "./random.ts"

export function makeWorld(options = {}) {
  const machine = makeMachine(options)
  const random = seeded(1)
  function chat(format, { cwd = machine.project, id = random.uuid(), home = machine.userHome } = {}) {
    const write = formats[format]({ id, cwd, random })
    const path = `${home}/${write.path}`
    const opening = write.open()
    function save(content) {
      machine.write(path, content)
      if (write.sessionFile) machine.write(`${machine.home}/sessions/${id}/session.json`, write.sessionFile())
    }
    const append = (records) => machine.disk.appendFileSync(path, jsonLines(records))
    const begin = (records) => save(jsonLines([...opening, ...records]))
    const touch = (seconds) => machine.disk.utimesSync(path, seconds, seconds)
    return { id, path, write, save, begin, append, touch }
  }
  return { machine, chat, start: setUp(options, machine) }
}

export const turn = (write, prompt, reply = "Done.") => [...write.prompt(prompt), ...write.reply(reply)]

/** What `continue` does: adopt, then prepare. */
export const prepare = (client, key, harness = "beta") =>
  Effect.flatMap(client.call("_acpmux/adopt", { sessionId: key }), ({ sessionId }) =>
    client.call("_acpmux/handoff_prepare", { sessionId, harness, handoffKey: `${sessionId}:${harness}`, renew: true }),
  )

/** A chat's capsule, with its coverage. */
export const capsuleIn = (world, id) =>
  Effect.flatMap(world.start, ({ client }) => prepare(client, id)).pipe(
    Effect.map(({ capsule, target }) => ({ ...capsule, coverage: target.coverage })),
    Effect.scoped,
    Effect.runPromise,
  )

export function capsuleOf(format, records) {
  const world = makeWorld()
  const { id, write, begin } = world.chat(format)
  begin(records(write))
  return capsuleIn(world, id)
}
