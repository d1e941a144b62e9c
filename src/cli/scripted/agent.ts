// An ACP agent with no model, for the demo, the tests and the benchmarks. It shares no protocol code with the daemon,
// so that a fault there cannot hide on both sides, and it loads no Effect, so that it starts fast.
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createInterface } from "node:readline"
import type { Readable, Writable } from "node:stream"
import { perform, type Stage } from "./script.ts"

interface Quirks {
  /** It starts in the first. */
  readonly modes?: ReadonlyArray<string>
  /** It accepts a change of mode, and then says that it is in the old one. */
  readonly stuckMode?: boolean
  readonly loadOnly?: boolean
  readonly loggedOut?: boolean
  readonly mute?: boolean
  /** A session's later prompts fail on a usage limit. */
  readonly quota?: number
}

export interface AgentProcess {
  readonly input: Readable
  readonly output: Writable
  readonly env: Readonly<Record<string, string | undefined>>
  readonly exit: (code: number) => void
  /** Like a real agent's, a session has no store until it is prompted. */
  readonly store: {
    readonly read: (sessionId: string) => Array<string> | undefined
    readonly append: (sessionId: string, prompt: string) => void
  }
}

interface Params {
  readonly sessionId: string
  readonly cwd: string
  readonly modeId: string
  readonly configId: string
  readonly value: string
  readonly prompt: ReadonlyArray<{ readonly type: string; readonly text?: string }>
}

interface Message {
  readonly id?: number | string
  readonly method?: string
  readonly params: Params
  readonly result?: { readonly outcome?: { readonly optionId?: string } }
}

const permissionOptions = ["allow_once", "allow_always", "reject_once"].map((kind) => ({
  optionId: kind,
  name: kind,
  kind,
}))
const models = ["small", "large"]
const refusal = (code: number, message: string): Error => Object.assign(new Error(message), { code })

export function runScriptedAgent({ input, output, env, exit, store }: AgentProcess, quirks: Quirks): void {
  const sessions = new Map<string, { readonly opened: Params; readonly heard: Array<string>; cancel?: () => void }>()
  const answers = new Map<unknown, (optionId: string) => void>()
  let mode = quirks.modes?.[0]
  let model = "small"
  let unsent = ""

  const flush = (): void => {
    if (unsent !== "" && output.writable) output.write(unsent)
    unsent = ""
  }
  const writeRaw = (line: string): void => {
    if (unsent === "") process.nextTick(flush)
    unsent += `${line}\n`
  }
  async function send(message: object): Promise<void> {
    writeRaw(JSON.stringify({ jsonrpc: "2.0", ...message }))
    if (unsent.length > 65_536) flush()
    if (output.writableNeedDrain) await once(output, "drain")
  }
  const update = (sessionId: string, body: object): Promise<void> =>
    send({ method: "session/update", params: { sessionId, update: body } })

  const configOptions = () => [
    {
      id: "model",
      name: "Model",
      category: "model",
      type: "select",
      currentValue: model,
      options: models.map((value) => ({ value, name: value })),
    },
  ]

  function open(sessionId: string, opened: Params, heard: Array<string> | undefined): object {
    if (quirks.loggedOut) throw refusal(-32000, "Authentication required")
    if (heard === undefined) throw refusal(-32002, "Resource not found")
    sessions.set(sessionId, { opened, heard })
    const availableModes = quirks.modes?.map((id) => ({ id, name: id }))
    return { configOptions: configOptions(), ...(availableModes && { modes: { currentModeId: mode, availableModes } }) }
  }

  async function prompt({ sessionId, prompt: blocks }: Params): Promise<object> {
    const session = sessions.get(sessionId)
    if (session === undefined) throw refusal(-32002, "Resource not found")
    const texts = blocks.map(({ type, text }) => text ?? `[${type}]`)
    session.heard.push(texts.join("\n\n"))
    store.append(sessionId, texts.join("\n\n"))
    let isCancelled = false
    const stage: Stage = {
      cwd: session.opened.cwd,
      heard: session.heard,
      setup: () => ({ ...session.opened, env, mode, model }),
      update: (body) => update(sessionId, body),
      ask: (toolCall) =>
        new Promise((answer) => {
          const id = randomUUID()
          answers.set(id, answer)
          void send({
            id,
            method: "session/request_permission",
            params: { sessionId, toolCall, options: permissionOptions },
          })
        }),
      setMode: (next) => update(sessionId, { sessionUpdate: "current_mode_update", currentModeId: (mode = next) }),
      cancelled: new Promise((done) => {
        session.cancel = () => {
          isCancelled = true
          done()
        }
      }),
      writeRaw,
      exit: (code) => {
        flush()
        exit(code)
      },
    }
    await perform(stage, session.heard.length > (quirks.quota ?? Infinity) ? ["!limit"] : texts, () => isCancelled)
    return { stopReason: isCancelled ? "cancelled" : "end_turn" }
  }

  async function handle(method: string, params: Params): Promise<unknown> {
    switch (method) {
      case "initialize":
        return {
          protocolVersion: 1,
          agentInfo: { name: "acpmux-scripted-agent", title: "Scripted agent (no model)", version: "1" },
          agentCapabilities: {
            loadSession: true,
            promptCapabilities: { image: true, embeddedContext: true },
            sessionCapabilities: { systemPrompt: {}, ...(quirks.loadOnly ? {} : { resume: {} }) },
          },
        }
      case "session/new": {
        const sessionId = randomUUID()
        return { sessionId, ...open(sessionId, params, []) }
      }
      case "session/resume":
        return open(params.sessionId, params, store.read(params.sessionId))
      case "session/load": {
        const heard = store.read(params.sessionId)
        for (const text of heard ?? []) {
          await update(params.sessionId, { sessionUpdate: "user_message_chunk", content: { type: "text", text } })
        }
        return open(params.sessionId, params, heard)
      }
      case "session/prompt":
        return prompt(params)
      case "session/cancel":
        return sessions.get(params.sessionId)?.cancel?.()
      case "session/set_mode":
        if (quirks.stuckMode)
          await update(params.sessionId, { sessionUpdate: "current_mode_update", currentModeId: mode })
        else mode = params.modeId
        return {}
      case "session/set_config_option":
        if (params.configId !== "model" || !models.includes(params.value)) throw refusal(-32602, "Invalid params")
        model = params.value
        return { configOptions: configOptions() }
      default:
        throw refusal(-32601, "Method not found")
    }
  }

  createInterface({ input })
    .on("close", () => exit(0))
    .on("line", (line) => {
      if (quirks.mute || line === "") return
      const { id, method, params, result } = JSON.parse(line) as Message
      if (method === undefined) return answers.get(id)?.(result?.outcome?.optionId ?? "cancelled")
      void handle(method, params)
        .then(
          (answer) => ({ result: answer }),
          ({ code, message }: Error & { code?: unknown }) => ({
            error: { code: typeof code === "number" ? code : -32603, message },
          }),
        )
        .then((outcome) => (id === undefined ? undefined : send({ id, ...outcome })))
    })
}
