// Shapes that recur in the records of every agent.
import { dig, digText } from "../json.ts"
import { shellQuote } from "../text.ts"
import type { Step } from "./digest.ts"

export function listOf(value: unknown, ...path: ReadonlyArray<string>): ReadonlyArray<unknown> {
  const found = dig(value, ...path)
  return Array.isArray(found) ? found : []
}

/** The texts of content that is either a string or a list of blocks. */
export const textsOf = (content: unknown): Array<string> =>
  typeof content === "string" ? [content] : listOf(content).flatMap((block) => digText(block, "text") ?? [])

export const stepsOf = (items: ReadonlyArray<unknown>, textKey: string): Array<Step> =>
  items.flatMap((item) => {
    const text = digText(item, textKey)
    return text === undefined ? [] : { text, status: digText(item, "status") ?? "pending" }
  })

/** A command given as text or as an argument list, without the `bash -lc` around it. */
export function commandLine(command: unknown): string | undefined {
  if (!Array.isArray(command)) return digText(command)
  const words = command.filter((word) => typeof word === "string")
  return words.length === 3 && /^-l?c$/.test(words[1] ?? "") ? words[2] : words.map(shellQuote).join(" ")
}
