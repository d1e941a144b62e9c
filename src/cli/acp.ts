import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Code } from "../domain/jsonRpc.ts"
import { dig, isObject, type JsonObject, parseJson } from "../domain/json.ts"
import { type Line, Oversized } from "../domain/lines.ts"
import { homeFrom } from "../layers/Home.ts"
import { connectOrStart } from "../layers/startDaemon.ts"
import { lineChannel } from "../rpc/wire/channel.ts"
import { tooLarge } from "../rpc/wire/peer.ts"
import type { Channel } from "../services/Channel.ts"
import { example } from "./support/example.ts"
import { policyOption } from "./support/options.ts"
import { runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

/** The command line's choices are the defaults of each new chat. All else passes untouched. */
function withDefaults(text: string, defaults: JsonObject): string {
  const message = text.includes("new") ? Either.getOrUndefined(parseJson(text)) : undefined
  const params = dig(message, "params")
  if (!isObject(message) || message.method !== "session/new" || !isObject(params)) return text
  return JSON.stringify({ ...message, params: { ...defaults, ...params } })
}

/** acpmux refuses with -32000, which to an ACP client means "log in". */
function withAcpCode(text: string): string {
  const message = text.includes(`${Code.refused}`) ? Either.getOrUndefined(parseJson(text)) : undefined
  const error = dig(message, "error")
  if (!isObject(message) || !isObject(error) || error.code !== Code.refused) return text
  if (dig(error, "data", "reason") === "agent.auth_required") return text
  return JSON.stringify({ ...message, error: { ...error, code: Code.internal } })
}

const usesExtensions = (text: string): boolean => /(?<!\\)"(_acpmux\/|acpmux"\s*:)/.test(text)
const isExtensionNotice = (text: string): boolean => text.startsWith('{"jsonrpc":"2.0","method":"_acpmux/')

const relay = (from: Channel, to: Channel, pass: (text: string) => string | []) =>
  Effect.forever(
    Effect.flatMap(from.receive, (lines: ReadonlyArray<Line>) => {
      const whole = lines.filter((line): line is Buffer => !(line instanceof Oversized))
      if (whole.length < lines.length)
        from.send([withAcpCode(JSON.stringify({ jsonrpc: "2.0", id: null, error: tooLarge() }))])
      to.send(whole.flatMap((line) => pass(line.toString())))
      return to.drained
    }),
  )

const acp = Effect.fnUntraced(function* ({ agent, ...choices }: { agent?: string }) {
  const daemon = yield* connectOrStart(homeFrom(process.env))
  const editor = lineChannel(process.stdin, process.stdout)
  let hasEditorLeft = false
  let wantsExtensions = false
  const toDaemon = (text: string): string => {
    wantsExtensions ||= usesExtensions(text)
    return withDefaults(text, { harness: agent, ...choices })
  }
  // Clients print or log each notification that they do not know.
  const toEditor = (text: string): string | [] => (isExtensionNotice(text) && !wantsExtensions ? [] : withAcpCode(text))
  // A client that has only finished sending still gets its answers, after which the daemon hangs up.
  const requests = relay(editor, daemon, toDaemon).pipe(
    Effect.catchAll(() => {
      hasEditorLeft = true
      return daemon.finish
    }),
  )
  yield* Effect.forkScoped(requests)
  yield* Effect.catchIf(
    relay(daemon, editor, toEditor),
    () => hasEditorLeft,
    () => Effect.void,
  )
})

export const define: Define = (command) =>
  command
    .option("-a, --agent <harness>", "the agent of new chats")
    .addOption(policyOption())
    .option("--model <model>", "the model of new chats")
    .option("--preset <name>", "a preset of config.json")
    .addHelpText("after", example('acpx --agent "acpmux acp -a claude" "fix the failing test"'))
    .action((options) => runVerb(acp(options)))
