// What is under way in a chat. It is never stored: the log rebuilds it, also a log that came from another machine.
import * as Schema from "effect/Schema"
import { PermissionRequest, Prompt } from "./acp.ts"
import { textBlock } from "./content.ts"
import { type Control, readControl } from "./actor.ts"
import type { LogRecord } from "./events.ts"
import { digText, type JsonObject } from "./json.ts"
import { abbreviate } from "./text.ts"

/** A prompt on its way to the agent. */
export interface Submission {
  readonly promptId: string
  readonly turnId: string
  readonly client: string
  readonly prompt: Prompt
  readonly control: Control
  readonly trustGate: boolean
}

export interface Queued extends Submission {
  readonly queuedAt: number
  readonly held: boolean
}

export interface Turn {
  readonly promptId: string
  readonly turnId: string
  readonly turnSeq: number
  readonly client: string
  /** The start of its text. */
  readonly prompt: string
  readonly control: Control
  readonly startedAt: number
}

interface Pending {
  readonly permissionId: string
  readonly request: PermissionRequest
  readonly seq: number
}

export interface Activity {
  readonly queue: ReadonlyArray<Queued>
  readonly turn: Turn | null
  readonly pending: ReadonlyArray<Pending>
  /** The `transfer_out` record of the move that has frozen the chat. */
  readonly moving: (JsonObject & { readonly transferId: string }) | null
}

export const noActivity: Activity = { queue: [], turn: null, pending: [], moving: null }

export const isSettled = ({ queue, turn, pending, moving }: Activity): boolean =>
  queue.length === 0 && turn === null && pending.length === 0 && moving === null

/** A held prompt waits for its release, and later prompts pass it. */
export const nextToRun = ({ queue }: Activity): Queued | undefined => queue.find(({ held }) => !held)

const isPrompt = Schema.is(Prompt)
const isPermissionRequest = Schema.is(PermissionRequest)
const text = (msg: JsonObject, key: string): string => digText(msg, key) ?? ""
const ids = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

/** The blocks of a `queued` or `user_message` record. One plain text block may be stored as `text` alone. */
export const promptOfRecord = (msg: JsonObject): Prompt =>
  isPrompt(msg.prompt) ? msg.prompt : [textBlock(text(msg, "text"))]

const content = (msg: JsonObject): Pick<Submission, "prompt" | "control" | "trustGate"> => ({
  prompt: promptOfRecord(msg),
  control: readControl(msg.control),
  trustGate: msg.trustGate === true,
})

const identity = (msg: JsonObject): Pick<Submission, "promptId" | "turnId" | "client"> => ({
  promptId: text(msg, "promptId"),
  turnId: text(msg, "turnId"),
  client: text(msg, "client"),
})

export function applyToActivity(activity: Activity, { dir, kind, msg, seq, at }: LogRecord): Activity {
  if (dir !== "mux") return activity
  const { queue, pending } = activity
  const without = (): ReadonlyArray<Queued> => queue.filter(({ turnId }) => turnId !== msg.turnId)
  const change = (applies: (item: Queued) => boolean, patch: Partial<Queued>): ReadonlyArray<Queued> =>
    queue.map((item) => (applies(item) ? { ...item, ...patch } : item))

  switch (kind) {
    case "queued":
      return { ...activity, queue: [...without(), { ...identity(msg), ...content(msg), queuedAt: at, held: false }] }
    case "queue_updated":
      return { ...activity, queue: change(({ turnId }) => turnId === msg.turnId, content(msg)) }
    // Not `dequeued`: a prompt that left the queue but never started keeps its place.
    case "queue_removed":
    case "prompt_refused":
      return { ...activity, queue: without() }
    case "queue_order": {
      const places = new Map(ids(msg.order).map((promptId, index) => [promptId, index]))
      const place = ({ promptId }: Queued): number => places.get(promptId) ?? places.size
      const released = change(({ promptId }) => msg.next === true && promptId === msg.promptId, { held: false })
      return { ...activity, queue: released.toSorted((a, b) => place(a) - place(b)) }
    }
    case "queue_paused": {
      const held = new Set(ids(msg.held))
      return { ...activity, queue: change(({ promptId }) => held.has(promptId), { held: true }) }
    }
    case "queue_resumed": {
      const named = new Set(ids(msg.promptIds))
      const applies = ({ promptId }: Queued): boolean => msg.promptIds == null || named.has(promptId)
      return { ...activity, queue: change(applies, { held: false }) }
    }
    // Either record opens the turn, so a crash between the two still leaves a turn to report.
    case "user_message":
    case "turn_started": {
      if (msg.turnId === undefined || msg.steer === true) return activity
      const prompt = abbreviate(text(msg, kind === "user_message" ? "text" : "prompt"), 200)
      const turn = { ...identity(msg), turnSeq: seq, prompt, control: readControl(msg.control), startedAt: at }
      return { ...activity, queue: without(), turn }
    }
    case "turn_result":
      return { ...activity, turn: null }
    case "permission_request":
      return isPermissionRequest(msg.request)
        ? { ...activity, pending: [...pending, { permissionId: text(msg, "permissionId"), request: msg.request, seq }] }
        : activity
    case "permission_decision":
      return { ...activity, pending: pending.filter(({ permissionId }) => permissionId !== msg.permissionId) }
    case "transfer_out":
      return { ...activity, moving: { ...msg, transferId: text(msg, "transferId") } }
    case "transfer_aborted":
    case "transferred":
      return { ...activity, moving: null }
    case "imported":
      return { ...noActivity, queue }
    default:
      return activity
  }
}
