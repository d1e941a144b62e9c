// The MCP server that an agent gets. It takes consent from the helper alone, which checks again for itself.
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import {
  type CallToolRequest,
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import { surfaceNeeded, toolsOf } from "../../../domain/computerTools.ts"
import { deadlines, missingSurface, nothingGranted, readVerdict } from "../../../domain/consent.ts"
import { maxOpenRequests, tooManyOpen } from "../../../domain/helperProtocol.ts"
import { digText, isObject, type JsonObject } from "../../../domain/json.ts"
import { version } from "../../../domain/version.ts"
import type { Channel } from "../../../services/Channel.ts"
import type { ToolCall } from "../../../services/Driver.ts"
import { mcpLink } from "../mcpTransport.ts"
import { sharedTimeout } from "../sharedTimeout.ts"
import { type Dial, HelperUnavailable, makeHelperLink } from "./helperLink.ts"

const instructions =
  "These tools see and drive this machine's screen. A result of consent_required means that the person at the " +
  "machine has not allowed it, or that `acpmux desktop` is not running. Do not retry or work around it: tell them, " +
  "and they can grant it in `acpmux desktop`. Looking needs the screen grant; acting or saving a file needs control too."

const listDeadline = "15 seconds"
const lookAgainAfter = "2 seconds"
const lastAnswersDeadline = "3 seconds"

const errorResult = (text: string): CallToolResult => ({ content: [{ type: "text", text }], isError: true })

function resultOf({ ok, result, error }: JsonObject): CallToolResult {
  if (ok !== true) return errorResult(typeof error === "string" ? error : "the helper failed")
  if (isObject(result) && "content" in result) return result as CallToolResult
  // MCP takes only an object as structured content.
  const structuredContent = isObject(result) ? result : { result: result ?? null }
  return { content: [{ type: "text", text: JSON.stringify(result ?? null) }], structuredContent }
}

/** Serves until its input ends. `chat` names the caller in the audit log. */
export const runBridge = (stdio: Channel, dial: Dial, chat: string | undefined): Effect.Effect<void> =>
  Effect.gen(function* () {
    const server = new Server(
      { name: "cmux-cua", version },
      { capabilities: { tools: { listChanged: true } }, instructions },
    )
    /** The last inventory. A stale one lets no call through: the helper classifies by its own. */
    let tools: ReadonlyArray<unknown> | undefined
    let offered: string | undefined
    const mayHaveChanged = Effect.unsafeMakeLatch(false)
    const connection = yield* makeHelperLink(dial, () => {
      tools = undefined
      if (offered !== undefined) mayHaveChanged.unsafeOpen()
    })
    const run = Runtime.runPromise(yield* Effect.runtime())

    const listTools = Effect.gen(function* () {
      const { ok, result, error } = yield* (yield* connection).request({ method: "tools/list" })
      if (ok !== true) return yield* new HelperUnavailable({ message: String(error) })
      tools = toolsOf(result)
      return tools
    }).pipe(Effect.timeout(listDeadline))

    const inTime = yield* sharedTimeout(deadlines.bridge)
    const preflight = Effect.gen(function* () {
      const helper = yield* connection
      const { ok, result } = yield* helper.request({ method: "machine/consent" })
      return { helper, verdict: (ok === true && readVerdict(result)) || nothingGranted }
    }).pipe(inTime, Effect.either)

    const callTool = Effect.fnUntraced(function* (call: ToolCall) {
      const asked = yield* preflight
      if (Either.isLeft(asked))
        return yield* Effect.as(Effect.logWarning(asked.left.message), errorResult("consent_required"))
      const { helper, verdict } = asked.right
      const caller = chat ?? digText(server.getClientVersion(), "name")
      const dependsOnTool = missingSurface(verdict, "control") === "control"
      const inventory = tools ?? (dependsOnTool ? yield* Effect.orElseSucceed(listTools, () => []) : [])
      const surface = missingSurface(
        verdict,
        dependsOnTool ? surfaceNeeded(inventory, call.name, call.arguments) : "control",
      )
      if (surface !== undefined) {
        helper.notify({ method: "machine/refused", name: call.name, surface, caller })
        return errorResult("consent_required")
      }
      const reply = helper.request({ method: "tools/call", ...call, caller })
      return yield* Effect.match(reply, { onFailure: ({ message }) => errorResult(message), onSuccess: resultOf })
    })

    // The helper would turn down the preflight of one more, which reads as a lack of consent.
    const ifRoom = Effect.unsafeMakeSemaphore(maxOpenRequests).withPermitsIfAvailable(1)

    const offerTools = listTools.pipe(
      Effect.tapError(({ message }) => Effect.zipRight(Effect.logWarning(message), mayHaveChanged.open)),
      Effect.orElseSucceed(() => []),
      Effect.map((found) => {
        offered = JSON.stringify(found)
        return { tools: found as Array<Tool> }
      }),
    )

    // A chat that began before the desktop did gets its tools when the desktop comes.
    const announceNewTools = Effect.gen(function* () {
      yield* mayHaveChanged.await
      yield* Effect.sleep(lookAgainAfter)
      const found = yield* listTools
      yield* mayHaveChanged.close
      if (JSON.stringify(found) !== offered) yield* Effect.promise(() => server.sendToolListChanged())
    })

    server.setRequestHandler(ListToolsRequestSchema, (_request, { signal }) => run(offerTools, { signal }))
    // The SDK checks a call twice, and only its second check answers bad params with their own code.
    server.setRequestHandler(CallToolRequestSchema.pick({ method: true }).loose(), (request, { signal }) => {
      const { name, arguments: args = {} } = (request as CallToolRequest).params
      const called = ifRoom(callTool({ name, arguments: args }))
      return run(
        Effect.map(
          called,
          Option.getOrElse(() => errorResult(tooManyOpen)),
        ),
        { signal },
      )
    })
    const link = mcpLink(stdio, "server")
    yield* Effect.promise(() => server.connect(link.transport))
    yield* Effect.forkScoped(Effect.forever(Effect.ignore(announceNewTools)))
    yield* link.run
    yield* Effect.timeoutOption(link.answered, lastAnswersDeadline)
  }).pipe(Effect.scoped)
