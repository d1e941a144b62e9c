import { isAbsolute, relative } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { promptText } from "../../domain/content.ts"
import { layOut, transcriptOf } from "../../domain/brief/capsule.ts"
import { type Digest, mapTexts } from "../../domain/brief/digest.ts"
import { gist } from "../../domain/brief/excerpt.ts"
import { isAdoption } from "../../domain/brief/logReader.ts"
import { mask } from "../../domain/brief/secrets.ts"
import { lastSeqOf } from "../../domain/chatState.ts"
import { limits } from "../../domain/limits.ts"
import { modelOf } from "../../domain/sessionFile.ts"
import { Capsules } from "../../services/Capsules.ts"
import type { Chat, Chats } from "../../services/Chats.ts"
import { FileSystem } from "../../services/FileSystem.ts"
import { Git } from "../../services/Git.ts"
import { Home } from "../../services/Home.ts"
import { Profile } from "../../services/Profile.ts"
import { storeOf } from "../agentStores.ts"
import { digestStore, findStoreFile, newestLineOf } from "../outside/storeFiles.ts"
import { type LogQuery, makeLogDigests } from "./logDigests.ts"
import { redactor } from "./redact.ts"

type Service = Capsules["Type"]

const mostDirtyFiles = 200
const queuedChars = 48_000

function withShortPaths(digest: Digest, cwd: string): Digest {
  const short = (path: string): string => {
    const inside = isAbsolute(path) ? relative(cwd, path) : path
    return inside === "" || inside.startsWith("../") ? path : inside
  }
  return { ...digest, files: [...new Set(digest.files.map(short))] }
}

function textsIn(digest: Digest): Array<string> {
  const texts: Array<string> = []
  mapTexts(digest, (text) => texts[texts.push(text) - 1] ?? "")
  return texts
}

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const home = yield* Home
  const profile = yield* Profile
  const git = yield* Git
  const digestLog = yield* makeLogDigests

  /** The store of the agent's session. An adopted chat whose session was replaced still has the one it came from. */
  const storeFileOf = Effect.fnUntraced(function* (chat: Chat) {
    const { file } = chat.state()
    const store = storeOf(home, profile.lastGood(), file)
    if (store === undefined) return undefined
    return yield* findStoreFile(fs, store, (file.agentIsBlank ? undefined : file.agentSessionId) ?? chat.id)
  })

  const adoptionOf = (chat: Chat) =>
    Effect.map(Stream.runHead(chat.read({ beforeSeq: 2 })), (first) => {
      const msg = Option.getOrUndefined(first)?.msg
      return isAdoption(msg) ? msg : undefined
    })

  /** The log tells the chat, unless the agent's store shows that it went on in the agent's own CLI. */
  const digestOf = Effect.fnUntraced(function* (chat: Chat, query: LogQuery) {
    const [logged, file] = yield* Effect.all([digestLog(chat, query), storeFileOf(chat)], { concurrency: 2 })
    if (file === undefined) return logged
    const adoption = yield* adoptionOf(chat)
    if (adoption?.storeBytes === file.size && query.window === undefined) return logged

    const hasOwnHistory = adoption === undefined && logged.prompts > 0
    const reading = digestStore(fs, file, query.window)
    const stored = yield* hasOwnHistory ? Effect.orElseSucceed(reading, () => logged) : reading
    const endedAt = chat.state().file.lastTurn?.endedAt
    const wentOn =
      stored.prompts > logged.prompts ||
      (stored.prompts > 0 && endedAt === undefined && chat.state().turn === null) ||
      (file.modifiedAt > (endedAt ?? Infinity) + 5000 &&
        stored.latest?.text.includes(logged.latest?.text.trim() ?? "") === false)
    // The log has only the end of an adopted history.
    const isFuller = adoption !== undefined && query.window !== undefined && stored.prompts === logged.prompts
    // ACP does not pass on a compaction's summary, nor a plan in prose.
    return wentOn || isFuller
      ? stored
      : { ...logged, summary: stored.summary ?? logged.summary, proposal: stored.proposal ?? logged.proposal }
  })

  const gitLines = (cwd: string): Effect.Effect<Array<string>> =>
    Effect.match(git.status(cwd), {
      onFailure: ({ message }) => [`Unknown: ${message}`],
      onSuccess(status) {
        if (status === undefined) return []
        const { branch, head, dirty } = status
        const state = dirty.length === 0 ? "nothing uncommitted" : `${dirty.length} uncommitted:`
        const place = `${branch === null ? "Detached" : `Branch ${branch}`}, head ${head ?? "(no commit yet)"}`
        return [`${place}, ${state}`, ...dirty.slice(0, mostDirtyFiles)]
      },
    })

  const build: Service["build"] = Effect.fn("Capsules.build")(function* (chat, purpose) {
    const state = chat.state()
    const { name, harness, cwd } = state.file
    const isHandoff = purpose === "handoff"
    const query = { exceptTurn: isHandoff ? undefined : state.turn?.turnId }
    const [history, gitState] = yield* Effect.all([digestOf(chat, query), gitLines(cwd)], { concurrency: 2 })
    const digest = withShortPaths({ ...history, model: modelOf(state.file) ?? history.model }, cwd)
    const queue = isHandoff ? state.queue : []
    const each = Math.max(400, Math.floor(queuedChars / queue.length))
    const queued = queue.map(({ prompt }) => gist(mask(promptText(prompt)), each))

    const safe = yield* redactor([...textsIn(digest), ...queued, ...gitState, name, harness, cwd])
    const source = { id: chat.id, name: safe(name), harness: safe(harness), cwd: safe(cwd), lastSeq: lastSeqOf(state) }
    return layOut(mapTexts(digest, safe), { ...source, queued: queued.map(safe), git: gitState.map(safe) }, purpose)
  })

  const transcript: Service["transcript"] = Effect.fnUntraced(function* (chat, window) {
    const digest = yield* digestOf(chat, { window })
    const { body, shown, omitted } = transcriptOf(
      mapTexts(digest, yield* redactor(textsIn(digest))),
      limits.capsuleBytes,
    )
    return { text: body, messages: shown, earlier: omitted }
  })

  const fingerprint: Service["fingerprint"] = Effect.fnUntraced(function* (chat) {
    const { file, queue } = chat.state()
    const storeFile = yield* storeFileOf(chat)
    const newestLine = storeFile && (yield* Effect.orElseSucceed(newestLineOf(fs, storeFile), () => ""))
    return [file.turnCount ?? 0, file.lastTurn?.turnId, queue.length, queue.at(-1)?.turnId, newestLine].join(":")
  })

  return Capsules.of({ build, transcript, fingerprint })
})

export const layer: Layer.Layer<Capsules, never, FileSystem | Home | Profile | Chats | Git> = Layer.scoped(
  Capsules,
  make,
)
