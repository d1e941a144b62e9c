// Showing a permission request, and answering it.
import * as Effect from "effect/Effect"
import type { PermissionRequest } from "../../domain/acp.ts"
import type { Event } from "../../domain/events.ts"
import { dig, digText, isObject } from "../../domain/json.ts"
import { allowOption, rejectOption } from "../../domain/policy.ts"
import type { Detail } from "../../domain/summary.ts"
import { oneLine } from "../support/output.ts"
import type { DaemonClient } from "../../rpc/ownDaemon.ts"
import type { Renderer } from "./render.ts"

export type Waiting = Detail["pending"][number]
export type Choice = "yes" | "no" | "always"

export const shortId = (id: string): string => id.slice(-8)

const previewLines = 20

function diffLines(content: unknown): Array<string> {
  return (Array.isArray(content) ? content : []).flatMap((part) => {
    if (digText(part, "type") !== "diff") return []
    const side = (key: string, mark: string): Array<string> => {
      const lines = digText(part, key)?.replace(/\n$/, "").split("\n") ?? []
      const more = lines.length > previewLines ? [`(${lines.length - previewLines} more lines)`] : []
      return [...lines.slice(0, previewLines), ...more].map((line) => `${mark} ${line}`)
    }
    return [digText(part, "path") ?? "", ...side("oldText", "-"), ...side("newText", "+")]
  })
}

/** A command is shown whole, since that is what is being allowed. */
export function describeRequest({ toolCall }: PermissionRequest): string {
  const title = oneLine(digText(toolCall, "title") ?? "use a tool")
  const { rawInput } = toolCall
  const given = dig(rawInput, "command") ?? dig(rawInput, "cmd")
  const command = Array.isArray(given) ? given.join(" ") : typeof given === "string" ? given : undefined
  const diff = diffLines(toolCall.content)
  const input = isObject(rawInput) && Object.keys(rawInput).length > 0 ? [JSON.stringify(rawInput)] : []
  const details =
    command === undefined ? (diff.length > 0 ? diff : input) : command === title ? [] : command.split("\n")
  return [`The agent asks: ${title}`, ...details.map((line) => `  | ${line}`)].join("\n")
}

export const howToAnswer = (name: string, { permissionId }: Waiting): string =>
  `Answer with one of:\n  acpmux allow ${name} ${shortId(permissionId)}\n  acpmux deny ${name} ${shortId(permissionId)}`

const optionFor = (request: PermissionRequest, choice: Choice) =>
  ({
    yes: allowOption(request),
    no: rejectOption(request),
    always: request.options.find(({ kind }) => kind === "allow_always"),
  })[choice]

export const choicesOf = (request: PermissionRequest): Array<Choice> =>
  (["yes", "no", "always"] as const).filter((choice) => choice === "no" || optionFor(request, choice) !== undefined)

/** What "always" means is up to the agent, so its own words are shown. */
export function explainAlways(request: PermissionRequest): string {
  const option = optionFor(request, "always")
  return option === undefined
    ? ""
    : `\n  (always = "${oneLine(digText(option, "name") ?? "")}"; the agent remembers it)`
}

export const answer = (client: DaemonClient, sessionId: string, { permissionId, request }: Waiting, choice: Choice) =>
  client.call("_acpmux/permission_respond", { sessionId, permissionId, optionId: optionFor(request, choice)?.optionId })

/** As when someone else was faster: the view goes on. */
export const answerInView = (
  client: DaemonClient,
  sessionId: string,
  view: Renderer,
  waiting: Waiting,
  choice: Choice,
) =>
  Effect.catchAll(answer(client, sessionId, waiting, choice), ({ message }) =>
    Effect.sync(() => view.note(message, "red")),
  )

/** The requests that still wait after these records. */
export function stillWaiting(before: ReadonlyArray<Waiting>, events: ReadonlyArray<Event>): ReadonlyArray<Waiting> {
  let waiting = before
  for (const { dir, kind, msg } of events) {
    if (dir !== "mux" || (kind !== "permission_request" && kind !== "permission_decision")) continue
    waiting = waiting.filter(({ permissionId }) => permissionId !== msg.permissionId)
    if (kind === "permission_request") waiting = [...waiting, msg as Waiting]
  }
  return waiting
}
