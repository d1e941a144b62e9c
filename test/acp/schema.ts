// Checks JSON-RPC frames against the schema that the ACP SDK publishes.
import { createRequire } from "node:module"
import { Ajv2020 } from "ajv/dist/2020.js"

const { $defs } = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json")
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema({ $defs }, "acp")

const definitionOf = (method, isAnswer) =>
  Object.keys($defs).find((name) => $defs[name]["x-method"] === method && name.endsWith("Response") === isAnswer)

export const framesIn = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))

/**
 * Throws at the first frame of `sent` that is neither an extension nor valid ACP. `heard` holds the other side's frames,
 * which say what each answer is to. Gives the definitions that were used.
 */
export function checkFrames(sent, heard) {
  const used = new Set()
  for (const frame of sent) {
    const isAnswer = frame.method === undefined
    const method = frame.method ?? heard.find((each) => each.method && each.id === frame.id)?.method
    if (method?.startsWith("_")) continue
    const name = frame.error ? "Error" : definitionOf(method, isAnswer)
    const isValid = name && ajv.validate(`acp#/$defs/${name}`, frame.error ?? (isAnswer ? frame.result : frame.params))
    if (frame.jsonrpc !== "2.0" || !isValid) {
      throw new Error(`not a valid ${name}: ${ajv.errorsText().slice(0, 500)}\n${JSON.stringify(frame)}`)
    }
    used.add(name)
  }
  return [...used]
}
