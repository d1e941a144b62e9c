// Two daemons, and a mover that speaks only the baseline wire contract, so that a test can change what it sends.
import { createHash } from "node:crypto"
import * as nodeFs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { assert } from "@effect/vitest"
import { Effect } from "effect"
import { projectFolder } from "../../src/harness/claude/projectFolder.ts"
import { agent, makeMachine, setUp, until } from "../layers/daemon.ts"
import { jsonLines, parseLines } from "./support.ts"

export const config = {
  harnesses: {
    modal: agent("modal", { modes: ["careful", "bold"] }),
    claude: agent("claude", { modes: ["default", "bypassPermissions"] }),
    codex: agent("codex", { modes: ["read-only", "agent-full-access"] }),
    opencode: agent("opencode"),
    shell: { argv: ["sh"], kind: "terminal" },
  },
  webAskingModes: { modal: ["careful"] },
}

const realHome = Effect.acquireRelease(
  Effect.sync(() => nodeFs.realpathSync(nodeFs.mkdtempSync(join(tmpdir(), "acpmux-")))),
  (root) => Effect.sync(() => nodeFs.rmSync(root, { recursive: true, force: true })),
)

/** A daemon on a machine of its own. `restart` keeps the object, and `machine.promises` may be wrapped before it. */
export const makeSide = (name, { onDisk = false, settings = {}, env = {} } = {}) =>
  Effect.gen(function* () {
    const place = onDisk ? { fs: nodeFs, userHome: join(yield* realHome, name) } : { userHome: `/home/${name}` }
    const machine = makeMachine({ ...place, env, config: { ...config, ...settings } })
    const side = {
      ...(yield* setUp({}, machine)),
      ask: (method, params) => side.client.peer.request(`_acpmux/transfer_${method}`, params),
      restart: Effect.gen(function* () {
        yield* side.daemon.stop
        const { daemon, client } = yield* setUp({}, machine)
        Object.assign(side, { daemon, client })
      }),
      guard: (control) => ({ control, roots: [machine.project] }),
      trust: () => side.client.call("acp.trust.set", { cwd: machine.project, level: "trusted" }),
      chatIds: () =>
        Effect.map(side.client.call("_acpmux/sessions", {}), (all) => all.sessions.map((each) => each.sessionId)),
      /** The content of each file below a folder of the user's home. */
      filesIn: (folder) => Object.fromEntries(walk(machine.disk, join(machine.userHome, folder), "")),
    }
    return side
  })

function walk(fs, root, below) {
  const path = join(root, below)
  if (!fs.existsSync(path)) return []
  if (!fs.lstatSync(path).isDirectory()) return [[below, fs.readFileSync(path, "utf8")]]
  return fs.readdirSync(path).flatMap((name) => walk(fs, root, join(below, name)))
}

export const twoSides = (options = {}) =>
  Effect.all({ here: makeSide("a", options), there: makeSide("b", { ...options, ...options.there }) })

const errorOf = (effect) => Effect.orDieWith(Effect.flip(effect), () => new Error("It was not refused"))

/** Asserts the refusal as a client sees it, and gives it. */
export const refused = (effect, reason) =>
  Effect.map(errorOf(effect), (error) => {
    assert.strictEqual(error.data?.reason, reason, error.message)
    assert.isTrue(error.message.startsWith(`${reason}: `), error.message)
    return error
  })

export const invalid = (effect) =>
  Effect.map(errorOf(effect), (error) => {
    assert.strictEqual(error.code, -32602, error.message)
    return error
  })

/** A chat with one finished turn. */
export const usedChat = (side, params = {}) =>
  Effect.tap(side.client.newChat(params), (sessionId) => side.client.prompt(sessionId, "First prompt"))

/** Leaves these prompts held in the queue, behind a turn that failed. */
export const holdPrompts = (side, sessionId, ...texts) =>
  Effect.gen(function* () {
    yield* side.client.begin(sessionId, "!ask edit Gate\n!fail stopped")
    const { permissionId } = yield* side.client.pending(sessionId)
    const answers = yield* Effect.forEach(texts, (text) => side.client.begin(sessionId, text))
    yield* side.client.call("_acpmux/permission_respond", { sessionId, permissionId, optionId: "reject_once" })
    yield* until(() => Effect.map(side.client.info(sessionId), ({ turn }) => turn === null))
    return answers
  })

export const drained = (side, sessionId) =>
  until(() => Effect.map(side.client.info(sessionId), ({ queued, turn }) => queued === 0 && turn === null))

export const messages = (side, sessionId, ...kinds) =>
  Effect.map(side.client.events(sessionId, ...kinds), (events) => events.map(({ msg }) => msg))

export const claudeStore = (agentSessionId, cwd) => `.claude/projects/${projectFolder(cwd)}/${agentSessionId}.jsonl`
export const codexStore = (agentSessionId) =>
  `.codex/sessions/2027/01/02/rollout-2027-01-02T10-00-00-${agentSessionId}.jsonl`
export const said = (text, more = {}) => ({ type: "user", message: { role: "user", content: text }, ...more })

/** A Claude chat, with the store that the real agent would have written. */
export const claudeChat = (side, records = [said("First prompt")]) =>
  Effect.gen(function* () {
    const sessionId = yield* usedChat(side, { harness: "claude" })
    const { agentSessionId } = yield* side.client.info(sessionId)
    const storeOn = ({ machine }) => join(machine.userHome, claudeStore(agentSessionId, machine.project))
    side.machine.write(storeOn(side), typeof records === "string" ? records : jsonLines(records))
    return { sessionId, agentSessionId, storeOn }
  })

/** Begins a move and reads it all: `{manifest, files}`, with each file as text. */
export const pack = (side, sessionId, params = {}) =>
  Effect.gen(function* () {
    const manifest = yield* side.ask("begin", { sessionId, ...params })
    const files = {}
    for (const { path } of manifest.files) {
      const pages = []
      for (let page = { next: 0, eof: false }; !page.eof; pages.push(Buffer.from(page.data, "base64"))) {
        page = yield* side.ask("read", { transferId: manifest.transferId, path, offset: page.next })
      }
      files[path] = Buffer.concat(pages).toString()
    }
    return { manifest, files }
  })

/** The bundle with these files added, replaced or, for `undefined`, left out. Its manifest is made to fit. */
export function withFiles(bundle, changes) {
  const entries = Object.entries({ ...bundle.files, ...changes }).filter(([, content]) => content !== undefined)
  const files = entries.map(([path, content]) => ({
    path,
    size: Buffer.byteLength(content),
    sha256: createHash("sha256").update(content).digest("hex"),
  }))
  return { manifest: { ...bundle.manifest, files }, files: Object.fromEntries(entries) }
}

export const withSession = (bundle, fields) =>
  withFiles(bundle, { "session.json": JSON.stringify({ ...JSON.parse(bundle.files["session.json"]), ...fields }) })

export const logPath = "events/000001.ndjson"

/** The bundle with `[kind, msg]` records after its own. */
export function withRecords(bundle, entries) {
  const { seq } = parseLines(bundle.files[logPath]).at(-1)
  const records = entries.map(([kind, msg], index) => ({ seq: seq + index + 1, at: 0, dir: "mux", kind, msg }))
  return withFiles(bundle, { [logPath]: bundle.files[logPath] + jsonLines(records) })
}

const pageBytes = 4 << 20

/** Receives and writes a bundle, and gives the `receiveId`. */
export const deliver = (side, { manifest, files }, guard) =>
  Effect.gen(function* () {
    const { receiveId } = yield* side.ask("receive", { manifest, guard })
    for (const [path, content] of Object.entries(files)) {
      const bytes = Buffer.from(content)
      for (let offset = 0; offset < bytes.length; offset += pageBytes) {
        yield* side.ask("write", {
          receiveId,
          path,
          offset,
          data: bytes.toString("base64", offset, offset + pageBytes),
        })
      }
    }
    return receiveId
  })

/** Takes a bundle into the side's project, under `web` or `peer` control or, with neither, unguarded. */
export const land = (side, bundle, control, params = {}) =>
  Effect.flatMap(deliver(side, bundle, control && side.guard(control)), (receiveId) =>
    side.ask("finish", { receiveId, cwd: side.machine.project, ...params }),
  )

export const refOf = ({ manifest: { sessionId, transferId } }) => ({ sessionId, transferId })

export const move = (from, to, sessionId, control, params) =>
  Effect.flatMap(pack(from, sessionId), (bundle) =>
    Effect.zipLeft(land(to, bundle, control, params), from.ask("commit", refOf(bundle))),
  )

/** The same bundle as that of another chat, so that one daemon can take many variants of it. */
export function asChat(bundle, sessionId) {
  const renamed = withSession(bundle, { id: sessionId })
  return { ...renamed, manifest: { ...renamed.manifest, sessionId, transferId: `move-${sessionId}` } }
}
