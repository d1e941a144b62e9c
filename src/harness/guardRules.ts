// The rules of a guarded receive that need no disk.
import { basename } from "node:path"
import * as Either from "effect/Either"
import type { ContentBlock } from "../domain/acp.ts"
import { promptText, textBlock } from "../domain/content.ts"
import { promptOfRecord } from "../domain/activity.ts"
import { contentsPath, isLogPath, isNativePath, quoted, sessionPath, totalBytes } from "../domain/bundle.ts"
import type { LogRecord } from "../domain/events.ts"
import { digText, type JsonObject } from "../domain/json.ts"
import { policyAsks, rulesAsk } from "../domain/policy.ts"
import { isValidName, modeOf, type SessionFile } from "../domain/sessionFile.ts"
import { type BundleFile, type Guard, refusal, transferLimits, type TransferRefused } from "../domain/transfer.ts"
import { askingModes, isFreeOption } from "./asking.ts"
import { type AgentProfile, type ProfileTable, profileNamed } from "./profiles.ts"
import { harnesses, harnessOf, inertText } from "./registry.ts"
import type { StoreTravel } from "./StoreTravel.ts"

type Checked<A = void> = Either.Either<A, TransferRefused>

export const nativePath = ({ label, homeName }: StoreTravel, store: string): string =>
  `native/${label}/${homeName}/${store}`

/** The store that a bundle path stands for, relative to the agent's home. */
export function storeAt(travel: StoreTravel, path: string): string | undefined {
  const home = nativePath(travel, "")
  const store = path.slice(home.length)
  return path.startsWith(home) && travel.storePath.test(store) ? store : undefined
}

export const checkPath = (path: string): Checked =>
  path === sessionPath ||
  path === contentsPath ||
  isLogPath(path) ||
  harnesses.some(({ store }) => store !== undefined && storeAt(store.travel, path) !== undefined)
    ? Either.void
    : Either.left(refusal("transfer.path", `a guarded move does not take the file ${quoted(path)}`))

export function checkPaths(files: ReadonlyArray<BundleFile>): Checked {
  const stores = files.filter(({ path }) => isNativePath(path))
  const { guardedStoreFiles, guardedStoreBytes } = transferLimits
  const limit = `${guardedStoreFiles} agent files and ${guardedStoreBytes / 2 ** 30} GiB of them`
  const found = `${stores.length} and ${totalBytes(stores)} bytes`
  return Either.flatMap(Either.all(files.map(({ path }) => checkPath(path))), () =>
    stores.length <= guardedStoreFiles && totalBytes(stores) <= guardedStoreBytes
      ? Either.void
      : Either.left(refusal("transfer.native", `a guarded move takes at most ${limit}, and this one has ${found}`)),
  )
}

export function configuredProfile(table: ProfileTable, harness: string): Checked<AgentProfile> {
  const profile = profileNamed(table, harness)
  if (profile !== undefined) return Either.right(profile)
  const install = harnessOf(harness)?.installCommand
  const fix = install === undefined ? "Add it to config.json there" : `Install it there: ${install}`
  const message = `the receiving daemon has no agent ${quoted(harness)}. ${fix}`
  return Either.left(refusal("transfer.harness", message, { harness }))
}

export function checkProfile(table: ProfileTable, { control }: Guard, { name, family, kind }: AgentProfile): Checked {
  if (kind === "terminal") {
    const message = `${name} is a terminal profile on the receiving side, which a guard cannot hold`
    return Either.left(refusal("transfer.harness", message, { harness: name }))
  }
  if (control === "peer" || askingModes(table, { harness: name, family }) !== "refused") return Either.void
  const message =
    `${name} has no mode in which it asks before it runs a command, so web control does not take its chats. ` +
    "If you trust the sender, move it with --control peer"
  return Either.left(refusal("transfer.family", message))
}

/** A hint holds a command, so it shows only a name that a shell leaves alone. */
const shownName = ({ name }: SessionFile): string => (isValidName(name) ? name : "SESSION")

function checkPermit(file: SessionFile): Checked {
  const { permissionPolicy = "ask", permissionRules } = file
  const faults = [
    !policyAsks(permissionPolicy) && {
      problem: `policy ${permissionPolicy} does not ask before it acts`,
      change: "--policy ask",
    },
    !rulesAsk(permissionRules) && {
      problem: "the chat has rules that approve without asking",
      change: "--clear-allow",
    },
  ].filter((fault) => fault !== false)
  if (faults.length === 0) return Either.void
  const problems = faults.map(({ problem }) => problem).join(", and ")
  const command = `acpmux set ${shownName(file)} ${faults.map(({ change }) => change).join(" ")}`
  return Either.left(refusal("transfer.policy", `${problems}. Where the chat is now, run: ${command}`))
}

function checkModes(table: ProfileTable, file: SessionFile): Checked {
  const listed = askingModes(table, file)
  const asking = listed === "refused" ? [] : listed
  const fix =
    asking.length === 0
      ? `List the modes of ${file.family} that ask under webAskingModes in the receiver's config.json`
      : `Where the chat is now, run: acpmux set ${shownName(file)} --mode ${asking[0]}`
  const refuse = (message: string): Checked => Either.left(refusal("transfer.mode", message))

  const options = [
    ...(file.configOptions ?? []).map(({ id, currentValue }) => [id, currentValue] as const),
    ...Object.entries(file.optionRequests ?? {}),
  ].filter(([id]) => !isFreeOption(id))
  const modes = [
    ...[file.modes?.currentModeId, file.modeRequest].filter((mode) => mode !== undefined),
    ...options.filter(([id]) => id === "mode").map(([, value]) => value),
  ]
  for (const mode of modes) {
    if (typeof mode === "string" && asking.includes(mode)) continue
    const shown = quoted(typeof mode === "string" ? mode : "")
    return refuse(`mode ${shown} does not ask before it acts for a ${file.family} chat here. ${fix}`)
  }
  const [other] = options.find(([id]) => id !== "mode") ?? []
  if (other !== undefined) {
    return refuse(`option ${quoted(other)} may change what the agent does unasked, so web control does not take it`)
  }
  return modeOf(file) === undefined && asking.length > 0
    ? refuse(`the chat has no recorded mode, so nothing shows that it asks. ${fix}`)
    : Either.void
}

export interface GuardedSession {
  readonly file: SessionFile
  readonly notes: ReadonlyArray<string>
}

/** The chat as it may live here. Only fields that are known to be safe are copied, so a new one starts out dropped. */
export function guardSession(
  table: ProfileTable,
  guard: Guard,
  profile: AgentProfile,
  sent: SessionFile,
): Checked<GuardedSession> {
  const isDeclared = (model: unknown): boolean =>
    model === undefined || (profile.models ?? []).some((each) => (digText(each, "id") ?? each) === model)
  const options = Object.entries(sent.optionRequests ?? {}).filter(([id, value]) => id !== "model" || isDeclared(value))
  const file: SessionFile = {
    schema: sent.schema,
    id: sent.id,
    name: sent.name,
    harness: profile.name,
    family: profile.family,
    cwd: sent.cwd,
    status: sent.status,
    createdAt: sent.createdAt,
    updatedAt: sent.updatedAt,
    remoteOrigin: true,
    remoteControlEnded: sent.remoteControlEnded,
    permissionPolicy: sent.permissionPolicy ?? "ask",
    permissionRules: sent.permissionRules,
    modes: sent.modes,
    modeRequest: sent.modeRequest,
    configOptions: sent.configOptions,
    optionRequests: options.length > 0 ? Object.fromEntries(options) : undefined,
    models: sent.models,
    modelRequest: isDeclared(sent.modelRequest) ? sent.modelRequest : undefined,
    effortRequest: sent.effortRequest,
    agentSessionId: sent.agentSessionId,
    agentIsBlank: sent.agentIsBlank,
    title: sent.title,
    lastPrompt: sent.lastPrompt,
    preview: sent.preview,
    turnCount: sent.turnCount,
    lastTurn: sent.lastTurn,
    recentPromptIds: sent.recentPromptIds,
    usage: sent.usage,
    unread: sent.unread,
  }
  const notes = isDeclared(sent.modelRequest)
    ? []
    : [
        `The chosen model was cleared, as the profile here does not list it. To choose again: acpmux set ${shownName(file)} --model MODEL`,
      ]

  return Either.gen(function* () {
    if (JSON.stringify(file).length > transferLimits.settingsBytes) {
      return yield* Either.left(refusal("transfer.size", "the chat's settings are over the limit of 1 MiB"))
    }
    yield* checkProfile(table, guard, profile)
    if (guard.control === "web") yield* Either.all([checkPermit(file), checkModes(table, file)])
    return { file: { ...file, composerDraft: sent.composerDraft }, notes }
  })
}

const agentSessionIdForm = /^[A-Za-z0-9_-]{8,128}$/

export const isAgentSessionId = (id: string | undefined): id is string => agentSessionIdForm.test(id ?? "")

/** Whether a bundle path is the store of this very chat. */
export function isOwnStore({ family, agentSessionId }: SessionFile, path: string): boolean {
  const travel = harnessOf(family)?.store?.travel
  if (travel === undefined || !isAgentSessionId(agentSessionId)) return false
  return storeAt(travel, path) !== undefined && travel.isStoreOf(basename(path), agentSessionId)
}

export function checkStores(file: SessionFile, files: ReadonlyArray<BundleFile>): Checked {
  if (file.agentSessionId !== undefined && !isAgentSessionId(file.agentSessionId)) {
    return Either.left(refusal("transfer.native", "an agent's session id is 8 to 128 letters, digits, _ or -"))
  }
  const stray = files.find(({ path }) => isNativePath(path) && !isOwnStore(file, path))
  return stray === undefined
    ? Either.void
    : Either.left(refusal("transfer.native", `${quoted(stray.path)} is not the store of this chat's agent session`))
}

/** An agent runs a slash command, and attaches a file that a prompt names or links, without asking. */
const inertBlock = (family: string | undefined, block: ContentBlock): ContentBlock =>
  block.type === "image" && typeof block.data === "string"
    ? { type: "image", data: block.data, mimeType: block.mimeType }
    : textBlock(inertText(family, [promptText([block]), digText(block, "resource", "text")].filter(Boolean).join("\n")))

const controlled = new Set(["queued", "queue_updated", "turn_started"])

/** A record's `msg` under the guard's control. A prompt that was `web` already stays so: a move never widens. */
export function guardedMessage(
  { control }: Guard,
  family: string | undefined,
  { dir, kind, msg }: LogRecord,
): JsonObject {
  if (dir !== "mux" || !controlled.has(kind)) return msg
  if (control === "peer") return { ...msg, control: msg.control === "web" ? "web" : control }
  const prompt = kind === "turn_started" ? msg.prompt : promptOfRecord(msg).map((block) => inertBlock(family, block))
  return { ...msg, prompt, control, trustGate: true }
}
