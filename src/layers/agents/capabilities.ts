// ACP lets a client send only what the agent has said that it takes. Agents drop the rest without a word.
import * as Either from "effect/Either"
import type { Prompt } from "../../domain/acp.ts"
import { textBlock } from "../../domain/content.ts"
import { AgentFailed } from "../../domain/errors.ts"
import { dig, digText, isObject, type JsonObject } from "../../domain/json.ts"
import type { SessionFile } from "../../domain/sessionFile.ts"
import type { SessionWishes } from "./command.ts"

const capabilityFor: Readonly<Record<string, string>> = { image: "image", audio: "audio", resource: "embeddedContext" }

/** An embedded text becomes plain text for an agent that takes no such block. Anything else that it lacks is refused. */
export const fitPrompt = (
  { harness, agentCapabilities }: SessionFile,
  prompt: Prompt,
): Either.Either<Prompt, AgentFailed> =>
  Either.all(
    prompt.map((block) => {
      const needed = digText(capabilityFor, block.type)
      if (needed === undefined || dig(agentCapabilities, "promptCapabilities", needed) === true) {
        return Either.right(block)
      }
      const text = digText(block, "resource", "text")
      const message = `${harness} takes no ${block.type} in a prompt, so this one was not sent`
      return text === undefined
        ? Either.left(new AgentFailed({ reason: "agent.error", message }))
        : Either.right(textBlock(`${digText(block, "resource", "uri")}:\n\n${text}`))
    }),
  )

/** The parameters of a session request, and what had to be left out of them. */
export function fitSession(
  harness: string,
  capabilities: unknown,
  { instructions, mcpServers, ...params }: SessionWishes,
): { readonly params: JsonObject; readonly omissions: ReadonlyArray<string> } {
  const reaches = ({ type = "stdio" }: JsonObject): boolean =>
    type === "stdio" || dig(capabilities, "mcpCapabilities", String(type)) === true
  const omissions = mcpServers
    .filter((server) => !reaches(server))
    .map(({ name, type }) => `${harness} cannot reach MCP servers over ${String(type)}, so it lacks ${String(name)}`)
  const takesInstructions = isObject(dig(capabilities, "sessionCapabilities", "systemPrompt"))
  const systemPrompt = { mode: "append", content: instructions.map(textBlock) }
  if (instructions.length > 0 && !takesInstructions) {
    omissions.push(`this version of ${harness} gets a project's instruction files only in a trusted folder`)
  }
  return {
    params: {
      ...params,
      mcpServers: mcpServers.filter(reaches),
      ...(instructions.length > 0 && takesInstructions && { systemPrompt }),
    },
    omissions,
  }
}
