// A killed daemon cannot stop its agents. The next one does, before it starts a twin on the same store.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type StorageFailed, storageFailed } from "../../domain/errors.ts"
import { AgentLedger } from "../../services/Agents.ts"
import { Home } from "../../services/Home.ts"
import { signal } from "../Processes.ts"
import { agentsInGroup, processEntry } from "../system/processTable.ts"

/** A pid may since have gone to another process, which must be left alone. */
function survivors(leader: number, startedAt: string): ReadonlyArray<number> {
  const entry = processEntry(leader)
  if (entry === undefined) return agentsInGroup(leader)
  return entry.startedAt === startedAt ? [leader, ...agentsInGroup(leader)] : []
}

const make = Effect.gen(function* () {
  const folder = join((yield* Home).directory, "run", "agents")
  const noted = yield* Effect.try({
    try: () => {
      mkdirSync(folder, { recursive: true, mode: 0o700 })
      return readdirSync(folder).map((name) => ({ name, startedAt: readFileSync(join(folder, name), "utf8") }))
    },
    catch: (error) => storageFailed({ message: String(error) }),
  })
  const leave = (name: number | string): Effect.Effect<void> =>
    Effect.ignoreLogged(Effect.try(() => rmSync(join(folder, `${name}`), { force: true })))

  for (const { name, startedAt } of noted) {
    const left = Number(name) > 1 ? survivors(Number(name), startedAt) : []
    if (left.length > 0) {
      yield* Effect.logWarning(`ending agent ${name}, which the last daemon left running`)
      yield* signal(-Number(name), "SIGKILL")
      for (let waits = 0; waits < 200 && left.some(processEntry); waits++) yield* Effect.sleep("10 millis")
    }
    yield* leave(name)
  }

  return AgentLedger.of({
    // Not synced: no agent outlives a power cut.
    enter: (pid) =>
      Effect.ignoreLogged(
        Effect.try(() => writeFileSync(join(folder, `${pid}`), processEntry(pid)?.startedAt ?? "", { mode: 0o600 })),
      ),
    leave,
  })
})

export const layer: Layer.Layer<AgentLedger, StorageFailed, Home> = Layer.effect(AgentLedger, make)
