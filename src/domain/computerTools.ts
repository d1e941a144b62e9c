// Which of a driver's tools only look at the screen. Whatever is in doubt acts.
import { maxLabelLength, type Surface } from "./consent.ts"
import { dig, digText, isObject, own } from "./json.ts"

/** A driver's inventory is an array, or `{tools: [...]}`. Anything else lists nothing. */
export function toolsOf(inventory: unknown): ReadonlyArray<unknown> {
  const tools = Array.isArray(inventory) ? inventory : dig(inventory, "tools")
  return Array.isArray(tools) ? tools : []
}

const listed = (inventory: unknown, name: string): ReadonlyArray<unknown> =>
  toolsOf(inventory).filter((tool) => digText(tool, "name") === name)

/** A name that the driver does not list is the agent's own text, which is never logged. */
export const toolLabel = (inventory: unknown, name: string): string =>
  name !== "" && listed(inventory, name).length > 0 ? name.slice(0, maxLabelLength) : "(unlisted)"

const wordsOf = (key: string): string => key.replace(/([a-z\d])([A-Z])/g, "$1 $2").replace(/[^a-z]+/gi, " ")

const asksToWrite = /\b(save|write|export|download|dump|record|persist|disk|(out)?files?)\b/i
const namesAPlace = /\b(\w*(file|path|dir)(name)?s?|directory|folder|out|output|dest|destination)\b/i
const describesAPlace = /\b(files?|filename|paths?|director(y|ies)|folders?|disk|saves?|writes?)\b/i

/** Whether an argument could name a file or ask for one: by its name, by its description, or by being undeclared. */
function mayWrite(key: string, value: unknown, schema: unknown): boolean {
  if (value == null || value === false) return false
  const words = wordsOf(key)
  if (asksToWrite.test(words)) return true
  if (Array.isArray(value)) {
    const items = dig(schema, "items")
    const itemSchema = { description: dig(schema, "description"), ...(isObject(items) ? items : {}) }
    return value.some((item) => mayWrite(key, item, itemSchema))
  }
  if (isObject(value)) {
    const declared = dig(schema, "properties")
    return Object.entries(value).some(([name, inner]) => {
      const innerSchema = isObject(declared) ? own(declared, name) : undefined
      const isUndeclared = isObject(declared) && innerSchema === undefined
      return isUndeclared || (key !== "" && namesAPlace.test(words)) || mayWrite(name, inner, innerSchema)
    })
  }
  if (typeof value !== "string") return false
  const choices = dig(schema, "enum")
  if (Array.isArray(choices) && choices.includes(value)) return false
  return namesAPlace.test(words) || describesAPlace.test(digText(schema, "description") ?? "")
}

/** A tool such as `browser_pdf_save` or `browser_start_video` writes a file with no argument at all. */
const alwaysWrites = (name: string, tool: unknown): boolean =>
  asksToWrite.test(wordsOf(name)) ||
  /\bstart (recording|tracing|video)\b/i.test(wordsOf(name)) ||
  /^(save|write|export)s?\b/i.test(digText(tool, "description") ?? "")

/** `screen` for a call that only observes. "Read-only" tools of real drivers overwrite any file that they are given. */
export function surfaceNeeded(inventory: unknown, name: string, args: unknown): Surface {
  const [tool, twin] = listed(inventory, name)
  const observes = twin === undefined && dig(tool, "annotations", "readOnlyHint") === true
  return observes && !alwaysWrites(name, tool) && !mayWrite("", args, dig(tool, "inputSchema")) ? "screen" : "control"
}
