// Reads Claude Code's store. Most of a long chat is tool traffic that a brief has no use for, so a line's first bytes
// decide whether it is parsed at all. A line in any other layout than the known ones is parsed.
import type { Digester } from "../../domain/brief/Digester.ts"
import { listOf, textsOf } from "../../domain/brief/shapes.ts"
import { dig, digText, type JsonObject } from "../../domain/json.ts"
import type { BackwardReader, StoreReader } from "../StoreReader.ts"
import { parseRecord } from "../storeFilter.ts"
import { WaitingResults } from "../WaitingResults.ts"
import { Rewinds, root } from "./rewinds.ts"
import { mayTell, refusalIn, type ToolResult, tellCall } from "./tools.ts"
import { isInterruption, promptIn, summaryIn, wordsIn } from "./words.ts"

const headBytes = 800
const plainFields = String.raw`(?:"\w+":(?:"[^"\\]*"|\w+),)*?`
const bookkeeping = /^\{"type":"(?!(?:user|assistant|system|attachment|progress)")/
const layout = new RegExp(
  String.raw`^\{(${plainFields})(?:"attachment":\{"type":"(?!queued_command)|"data":\{|"message":\{${plainFields}"content":\[\{(?:` +
    String.raw`(?:"type":"tool_result",)?"tool_use_id":"([\w-]+)",${plainFields}"content":(?!"The user )|` +
    String.raw`"type":"tool_use","id":"([\w-]+)","name":"([\w-]+)","input":\{(?:${plainFields}"file_path":"([ !#-[\]-~]*)")?|` +
    String.raw`"type":"(text","text":"|thinking"|redacted_thinking")))`,
)
const anotherBlock = Buffer.from('},{"t')
const idKey = Buffer.from('"uuid":"')
const textEnd = Buffer.from('"}]')

function idIn(line: Buffer): string | undefined {
  const start = line.lastIndexOf(idKey) + idKey.length
  return start < idKey.length ? undefined : line.toString("latin1", start, line.indexOf(0x22, start))
}

const blocksOf = (row: unknown): ReadonlyArray<unknown> => listOf(row, "message", "content")

const resultIn = (row: JsonObject | undefined, callId: string): ToolResult | undefined =>
  row && { block: blocksOf(row).find((block) => dig(block, "tool_use_id") === callId), details: row.toolUseResult }

function backwards(digester: Digester): BackwardReader {
  const rewinds = new Rewinds(digester)
  const results = new WaitingResults()
  let isLinked = false

  function hold(id: string, row: Buffer | JsonObject): void {
    digester.usedTool()
    results.add(id, row)
  }

  function assistant(row: JsonObject): void {
    const content = dig(row, "message", "content")
    const model = digText(row, "message", "model")
    if (row.isApiErrorMessage === true) return digester.failed(textsOf(content).join(" "))
    if (model === "<synthetic>") return
    digester.usedModel(model)
    if (dig(row, "message", "stop_reason") === "tool_use") digester.usedTool()
    if (typeof content === "string") digester.reply(content)
    for (const block of listOf(content).toReversed()) {
      const id = digText(block, "id") ?? ""
      if (dig(block, "type") === "text") digester.reply(digText(block, "text") ?? "")
      if (dig(block, "type") !== "tool_use") continue
      digester.usedTool()
      const read = results.remove(id)
      tellCall(digester, block, () => resultIn(read(), id))
    }
  }

  function user(row: JsonObject): void {
    const content = dig(row, "message", "content")
    if (textsOf(content).some(isInterruption)) digester.interrupted()
    const returned = blocksOf(row).filter((block) => dig(block, "type") === "tool_result")
    for (const block of returned) hold(digText(block, "tool_use_id") ?? "", row)
    if (returned.length > 0) {
      for (const words of [wordsIn(content), ...returned.map(refusalIn)]) if (words) digester.decision(words)
      return
    }
    digester.summarized(summaryIn(row) ?? "")
    const prompt = promptIn(row)
    if (prompt === undefined) return
    digester.prompt(prompt)
    rewinds.expect(row.parentUuid === null && isLinked ? root : digText(row, "parentUuid"))
  }

  function parse(line: Buffer): void {
    const row = parseRecord(line)
    if (row === undefined || row.isSidechain === true) return
    const parent = digText(row, "parentUuid")
    isLinked ||= parent !== undefined
    const isInTurn = row.type === "assistant" || row.toolUseResult !== undefined
    if (rewinds.needsIds) rewinds.reach(digText(row, "uuid"), isInTurn ? undefined : parent)
    if (row.type === "assistant") assistant(row)
    else if (row.type === "user" || row.type === "attachment") user(row)
  }

  /** Whether the line's first bytes were enough. */
  function skim(line: Buffer): boolean {
    const head = line.toString("latin1", 0, headBytes)
    const found = layout.exec(head)
    if (found === null) return bookkeeping.test(head)
    const { 0: known, 1: fields = "", 2: resultId, 3: callId, 4: tool = "", 5: path, 6: prose } = found
    if (fields.includes('"isSidechain":true')) return true
    const isMessage = (resultId ?? callId ?? prose) !== undefined
    if (prose !== undefined && (digester.needsReplies || !known.includes('"role":"assistant"'))) return false
    if (callId !== undefined && (digester.needsModel || mayTell(digester, tool, path))) return false
    if (isMessage && line.includes(anotherBlock, known.length)) return false
    if (rewinds.needsIds) {
      // Finding the parent of a rewind brings back needs that the rewound branch had met.
      const id = idIn(line)
      if (rewinds.isSought(id)) return false
      rewinds.reach(id, isMessage ? undefined : /"parentUuid":"([^"]+)/.exec(fields)?.[1])
    }
    if (resultId !== undefined) hold(resultId, line)
    else if (callId !== undefined) results.remove(callId)
    else if (prose?.startsWith("text")) digester.countReply(Math.max(0, line.lastIndexOf(textEnd) - known.length))
    return true
  }

  return {
    // The last lines are always parsed, because one may be torn.
    line: (line) => (digester.hasBegun && skim(line) ? undefined : parse(line)),
    release: () => results.copyLines(),
    end() {
      rewinds.reach(root)
      return undefined
    },
  }
}

export const reader: StoreReader = {
  idOf: (path) => /^projects\/[^/]+\/(?!agent-)(\w[\w-]{0,79})\.jsonl$/.exec(path)?.[1],
  opening: (row) => ({ cwd: digText(row, "cwd"), prompt: promptIn(row) }),
  backwards,
  program: /^claude(?:\.exe)?$/,
  processNotes: "sessions",
}
