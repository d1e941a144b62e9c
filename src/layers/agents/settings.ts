// Setting an agent's mode and options, and checking that they took.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { AgentSession, type ConfigOptions, type OptionValue } from "../../domain/acp.ts"
import { AgentFailed, InvalidParams } from "../../domain/errors.ts"
import { type RpcFailure } from "../../domain/jsonRpc.ts"
import { dig, digText } from "../../domain/json.ts"
import { decode } from "../../domain/decode.ts"
import { type AgentView, modeOf, withMode, withOptions } from "../../domain/sessionFile.ts"
import type { Link, LinkLost } from "./link.ts"

type Change = Effect.Effect<AgentView, InvalidParams | RpcFailure | LinkLost>

const request = (link: Link, method: string, params: object): Effect.Effect<unknown, RpcFailure | LinkLost> =>
  Effect.suspend(() => link.begin(method, { sessionId: link.sessionId, ...params }))

/** An option by its id, or else by its category, since agents name the same thing differently. */
const optionNamed = ({ configOptions }: AgentView, name: string): ConfigOptions[number] | undefined =>
  configOptions?.find(({ id }) => id === name) ??
  configOptions?.find(({ category }) => category === (name === "effort" ? "thought_level" : name))

/** The values that a select option offers, which may be in groups. */
function choicesOf(options: unknown): Array<string> {
  if (!Array.isArray(options)) return []
  return options.flatMap((each) => digText(each, "value") ?? choicesOf(dig(each, "options")))
}

export const changeOption = Effect.fnUntraced(function* (link: Link, view: AgentView, id: string, value: OptionValue) {
  const option = optionNamed(view, id)
  if (option === undefined) {
    const ids = view.configOptions?.map((each) => each.id).join(", ") || "none"
    return yield* new InvalidParams({ message: `the agent has no option ${id}. Its options: ${ids}` })
  }
  const typed = typeof value === "boolean" ? { type: "boolean" } : {}
  const answer = yield* request(link, "session/set_config_option", { configId: option.id, value, ...typed }).pipe(
    Effect.mapError((error) => {
      const choices = choicesOf(option.options)
      return error._tag === "RpcFailure" && choices.length > 0 && !choices.includes(String(value))
        ? new InvalidParams({ message: `the agent has no ${id} "${value}". Choose one of: ${choices.join(", ")}` })
        : error
    }),
  )
  const reported = Either.getOrUndefined(decode(AgentSession, answer))?.configOptions
  const assumed = view.configOptions?.map((each) => (each === option ? { ...each, currentValue: value } : each))
  return { ...view, ...withOptions(view, reported ?? assumed ?? []) }
})

export function changeModel(link: Link, view: AgentView, model: string): Change {
  return optionNamed(view, "model") !== undefined || view.models === undefined
    ? changeOption(link, view, "model", model)
    : Effect.as(request(link, "session/set_model", { modelId: model }), {
        ...view,
        models: { ...view.models, currentModelId: model },
      })
}

export const changeMode: (link: Link, view: AgentView, modeId: string) => Change = Effect.fnUntraced(
  function* (link, view, modeId) {
    const option = view.configOptions?.find(({ id }) => id === "mode")
    const offered = view.modes?.availableModes.map(({ id }) => id) ?? choicesOf(option?.options)
    if (!offered.includes(modeId)) {
      const message = `the agent has no mode ${modeId}. Its modes: ${offered.join(", ") || "none"}`
      return yield* new InvalidParams({ message })
    }
    link.announcedMode = undefined
    // The option's answer says which mode the agent is really in. That of set_mode is empty.
    const next =
      option === undefined
        ? yield* Effect.map(request(link, "session/set_mode", { modeId }), () => ({
            ...view,
            ...withMode(view, link.announcedMode ?? modeId),
          }))
        : yield* changeOption(link, view, "mode", modeId)
    if (modeOf(next) === modeId) return next
    const message = `the agent was told to use mode ${modeId}, but is in ${modeOf(next)}`
    return yield* new AgentFailed({ reason: "agent.mode_unverified", message })
  },
)
