// Finds the program that has a chat open in the agent's own CLI.
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { digText, parseJson } from "../../domain/json.ts"
import type { FileSystem } from "../../services/FileSystem.ts"
import type { AgentStore } from "../agentStores.ts"
import { isLinux } from "../system/libc.ts"
import { otherProcesses } from "../system/otherProcesses.ts"
import { descendsFrom, isAgentProcess, processEntry } from "../system/processTable.ts"
import { findStoreFile } from "./storeFiles.ts"

type Fs = FileSystem["Type"]

/** The chat that each running process says it has open. A killed one leaves its note, and its pid may be reused. */
const readNotes = Effect.fnUntraced(function* (fs: Fs, folder: string) {
  const chats = new Map<number, string>()
  for (const name of yield* Effect.orElseSucceed(fs.list(folder), () => [])) {
    const pid = Number(/^(\d+)\.json$/.exec(name)?.[1])
    const running = Number.isNaN(pid) ? undefined : processEntry(pid)
    if (running === undefined) continue
    const note = Either.getOrUndefined(
      parseJson(yield* Effect.orElseSucceed(fs.readText(join(folder, name)), () => "")),
    )
    const isSameProcess = !isLinux || (digText(note, "procStart") ?? running.startedAt) === running.startedAt
    const chat = digText(note, "sessionId")
    if (isSameProcess && chat !== undefined) chats.set(pid, chat)
  }
  return chats
})

const findWriter = Effect.fnUntraced(function* (fs: Fs, store: AgentStore, agentSessionId: string, cwd: string) {
  const { program, processNotes } = store.reader
  const notes = processNotes === undefined ? undefined : yield* readNotes(fs, join(store.home, processNotes))
  for (const [pid, chat] of notes ?? []) if (chat === agentSessionId && !descendsFrom(pid, process.pid)) return pid

  const unnoted = otherProcesses(program).filter(({ pid }) => !notes?.has(pid))
  const file = unnoted.length === 0 ? undefined : yield* findStoreFile(fs, store, agentSessionId)
  if (file === undefined) return undefined
  const real = (path: string) => Effect.orElseSucceed(fs.realPath(path), () => path)
  const [realFile, realCwd] = [yield* real(file.path), yield* real(cwd)]
  return unnoted.find(
    (other) =>
      other.openFiles.includes(realFile) ||
      // Older versions leave no note. One may be the writer if it names the chat, or ran in its folder at the last write.
      (notes !== undefined &&
        other.cwd === realCwd &&
        (other.commandLine.includes(agentSessionId) || other.startedAt < file.modifiedAt)),
  )?.pid
})

/** The pid of a process outside this daemon that has the chat open, or that may have. */
export const otherWriter = Effect.fnUntraced(function* (...search: Parameters<typeof findWriter>) {
  for (let waits = 0; ; waits++) {
    const pid = yield* findWriter(...search)
    // A sandboxed agent that was just stopped outlives its parent for a moment, and then looks like another program.
    if (pid === undefined || waits === 100 || !isAgentProcess(pid)) return pid
    yield* Effect.sleep("20 millis")
  }
})
