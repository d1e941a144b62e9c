// The bundles of outgoing moves. Logs and stores only grow, so a hard link and a size are a snapshot.
import { hash } from "node:crypto"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { byPath, checkFiles, contentsPath, isLogPath, sessionPath } from "../../domain/bundle.ts"
import { storageFailed } from "../../domain/errors.ts"
import { limits } from "../../domain/limits.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import { type BundleFile, Offer, refusal } from "../../domain/transfer.ts"
import { isAgentSessionId, nativePath } from "../../harness/guardRules.ts"
import { parseRecord } from "../../harness/storeFilter.ts"
import type { Chat } from "../../services/Chats.ts"
import { FileSystem, ifExists } from "../../services/FileSystem.ts"
import { Home } from "../../services/Home.ts"
import { Profile } from "../../services/Profile.ts"
import { findStores, storeOf } from "../agentStores.ts"
import { readStored, writeStored } from "../storedJson.ts"
import { blockBytes, type Digest, emptyDigest, linkOrCopy, makeSha256 } from "./files.ts"
import { makeHeadStarts } from "./headStarts.ts"
import { staging } from "./staging.ts"

const format = "acpmux.move.v1"

/** A move whose bundle is complete. */
const Move = Schema.Struct({ schema: Schema.Literal(format), offer: Offer, storeBytes: Schema.optional(Schema.Int) })
type Move = typeof Move.Type

interface Source extends BundleFile {
  readonly source: string
}

interface Contents {
  readonly file: SessionFile
  readonly logs: ReadonlyArray<Source>
  readonly store: (Source & { readonly label: string }) | undefined
  readonly notes: ReadonlyArray<string>
}

export const bundles = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const profile = yield* Profile
  const { root } = yield* staging
  const digests = yield* makeHeadStarts<ReadonlyMap<string, Digest>>()
  const folderOf = (transferId: string): string => join(root, transferId)
  const directoryOf = (transferId: string, sessionId: string): string => join(folderOf(transferId), sessionId)

  const findStore = Effect.fnUntraced(function* (file: SessionFile) {
    const { agentSessionId } = file
    const agent = storeOf(home, yield* profile.current, file)
    if (agent === undefined || !isAgentSessionId(agentSessionId)) return { store: undefined, notes: [] }
    const { travel } = agent
    const found = []
    for (const name of yield* findStores(fs, agent, agentSessionId)) {
      const info = yield* fs.lstat(join(agent.home, name))
      if (info.type === "file" && travel.storePath.test(name)) found.push({ ...info, name })
    }
    const newest = found.toSorted((a, b) => b.modifiedAt - a.modifiedAt)[0]
    if (newest === undefined) return { store: undefined, notes: [] }

    const source = join(agent.home, newest.name)
    const lines = Stream.mapConcat(fs.readLines(source, limits.storeLineBytes, { blockBytes }), (batch) => batch)
    const first = Option.getOrUndefined(yield* Stream.runHead(lines))
    const obstacle = travel.obstacle?.((first instanceof Buffer && parseRecord(first)) || {}, agentSessionId)
    if (obstacle !== undefined) {
      const fix = `Carry it on in a new chat, and move that: acpmux continue ${file.name} --to HARNESS`
      return yield* refusal("transfer.native", `${file.name} cannot move: ${obstacle}. ${fix}`)
    }
    const sides = yield* Effect.filter(travel.sideFolders?.(newest.name, agentSessionId) ?? [], ({ path }) =>
      Effect.map(ifExists(fs.list(join(agent.home, path))), (names = []) => names.length > 0),
    )
    return {
      store: { path: nativePath(travel, newest.name), size: newest.size, source, label: travel.label },
      notes: sides.map(({ path, holds }) => `The agent leaves behind ${holds}: ${join(agent.home, path)}`),
    }
  })

  /** What a chat consists of now. With `forGuard`, without the settings that a guard drops. */
  const contentsOf = Effect.fnUntraced(
    function* (chat: Chat, forGuard: boolean) {
      const logs: Array<Source> = []
      let { file } = chat.state()
      // No record is written in between, so session.json and the log end at the same one.
      yield* chat.transact(
        Effect.fnUntraced(function* (state) {
          file = state.file
          for (const name of (yield* ifExists(fs.list(join(chat.directory, "events")))) ?? []) {
            const path = `events/${name}`
            const source = join(chat.directory, path)
            const { type, size } = yield* fs.lstat(source)
            if (type === "file" && isLogPath(path)) logs.push({ path, size, source })
          }
          return []
        }),
      )
      const { store, notes } = yield* findStore(file)
      const { preset, sessionEnv = {}, mcpServers = [] } = file
      const hasOwnSetup = preset !== undefined || Object.keys(sessionEnv).length > 0 || mcpServers.length > 0
      const contents: Contents = {
        file: forGuard ? { ...file, preset: undefined, sessionEnv: undefined, mcpServers: undefined } : file,
        logs,
        store,
        notes:
          forGuard && hasOwnSetup ? [...notes, "The chat's preset, environment and MCP servers stay behind."] : notes,
      }
      return contents
    },
    Effect.catchTag("FileError", storageFailed),
  )

  const documentsOf = ({ file, store }: Contents): ReadonlyArray<{ path: string; bytes: Buffer }> => {
    const native = store === undefined ? [] : [{ label: store.label, path: store.path, source: store.source }]
    const { id, lastSeq = 0 } = file
    return [
      { path: contentsPath, json: { schema: "acpmux.bundle.v1", id, eventCount: lastSeq, lastSeq, native } },
      { path: sessionPath, json: file },
    ].map(({ path, json }) => ({ path, bytes: Buffer.from(`${JSON.stringify(json)}\n`) }))
  }

  const sourcesOf = ({ logs, store }: Contents): ReadonlyArray<Source> => (store ? [...logs, store] : logs)

  /** The manifest's files, without checksums. */
  const listFiles = (contents: Contents) => {
    const files = [
      ...sourcesOf(contents).map(({ path, size }) => ({ path, size })),
      ...documentsOf(contents).map(({ path, bytes }) => ({ path, size: bytes.length })),
    ].sort(byPath)
    return Effect.as(checkFiles(files), files)
  }

  /** session.json lies apart from the rest, so that a mover can get it only by a read that the watchdog sees. */
  const pathOf = ({ transferId, sessionId }: Pick<Offer, "transferId" | "sessionId">, path: string): string =>
    path === sessionPath ? join(folderOf(transferId), `.${path}`) : join(directoryOf(transferId, sessionId), path)

  /** The size without a last line that was only half written. */
  const wholeLines = Effect.fnUntraced(function* (path: string, size: number) {
    const file = yield* fs.open(path, "read")
    let start = size
    for (let lineEnd = -1; lineEnd === -1 && start > 0;) {
      const from = Math.max(0, start - blockBytes)
      lineEnd = (yield* file.read(from, start - from)).lastIndexOf(0x0a)
      start = from + lineEnd + 1
    }
    if (start === size || size - start > limits.storeLineBytes) return start
    return parseRecord(yield* file.read(start, size - start)) === undefined ? start : size
  }, Effect.scoped)

  /** Starts on the checksums of the large files, while the mover is busy elsewhere. A snapshot carries them on. */
  const anticipate = Effect.fnUntraced(function* (contents: Contents) {
    const large = sourcesOf(contents).filter(({ size }) => size > blockBytes)
    if (large.length === 0) return
    const earlier = yield* digests.take(contents.file.id)
    const begun = new Map(large.map(({ source }) => [source, earlier?.get(source) ?? emptyDigest()]))
    const sha256Of = makeSha256(fs)
    // An agent that is stopped may still take its last records back.
    const hashing = Effect.forEach(large, ({ source, size }) => sha256Of(source, size - blockBytes, begun.get(source)))
    yield* digests.keep(contents.file.id, begun, Effect.ignore(hashing))
  })

  const snapshot = Effect.fnUntraced(
    function* (transferId: string, contents: Contents) {
      const move = { transferId, sessionId: contents.file.id }
      const files: Array<BundleFile> = []
      const folders = new Set<string>()
      const sha256Of = makeSha256(fs)
      const begun = yield* digests.take(move.sessionId)
      for (const each of sourcesOf(contents)) {
        const to = pathOf(move, each.path)
        if (!folders.has(dirname(to))) yield* fs.makeDirectory(dirname(to))
        folders.add(dirname(to))
        yield* linkOrCopy(fs, each.source, to)
        if ((yield* fs.lstat(to)).type !== "file")
          return yield* refusal("transfer.read", `${each.source} is not a file`)
        const size = yield* wholeLines(to, each.size)
        files.push({ path: each.path, size, sha256: yield* sha256Of(to, size, begun?.get(each.source)) })
      }
      yield* Effect.forEach(folders, fs.syncDirectory, { discard: true })
      yield* fs.makeDirectory(directoryOf(transferId, move.sessionId))
      for (const { path, bytes } of documentsOf(contents)) {
        yield* fs.writeAtomic(pathOf(move, path), bytes)
        files.push({ path, size: bytes.length, sha256: hash("sha256", bytes) })
      }
      return files.sort(byPath)
    },
    Effect.catchTag("FileError", storageFailed),
  )

  const deliveryMark = (transferId: string): string => join(folderOf(transferId), ".delivered")

  return {
    contentsOf,
    listFiles,
    anticipate,
    snapshot,
    directoryOf,
    pathOf,
    save: (move: Omit<Move, "schema">) =>
      writeStored(fs, join(folderOf(move.offer.transferId), ".move.json"), { schema: format, ...move }),
    load: (transferId: string) => readStored(fs, join(folderOf(transferId), ".move.json"), format, Move),
    /** From here on the move may land without this daemon hearing of it. */
    markDelivered: (transferId: string) => Effect.mapError(fs.writeAtomic(deliveryMark(transferId), ""), storageFailed),
    isDelivered: (transferId: string) =>
      Effect.mapBoth(ifExists(fs.stat(deliveryMark(transferId))), { onFailure: storageFailed, onSuccess: Boolean }),
    remove: (transferId: string) => Effect.ignoreLogged(fs.remove(folderOf(transferId))),
  }
})
