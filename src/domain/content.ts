// The text in ACP prompts and updates.
import type { ContentBlock, Prompt } from "./acp.ts"
import { dig, digText } from "./json.ts"

export const textBlock = (text: string): ContentBlock => ({ type: "text", text })

/** A prompt as it reads in a transcript. */
export const promptText = (prompt: Prompt): string =>
  prompt
    .map((block) => {
      const uri = digText(block, "uri") ?? digText(block, "resource", "uri")
      return digText(block, "text") ?? `[${block.type}${uri === undefined ? "" : ` ${uri}`}]`
    })
    .join("\n\n")

/** The `update` of a `session/update` message. */
export const updateOf = (message: unknown): unknown => dig(message, "params", "update")

export const chunkText = (message: unknown): string => digText(updateOf(message), "content", "text") ?? ""
