// What the scripted agent does with a prompt. One that starts with `!` is a script, a command to a line.
import { exec } from "node:child_process"
import { writeFile } from "node:fs/promises"
import { resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { abbreviate } from "../../domain/text.ts"

export interface Stage {
  readonly cwd: string
  /** The prompts of this session, the current one last. */
  readonly heard: ReadonlyArray<string>
  /** How it was started. */
  readonly setup: () => object
  readonly update: (update: object) => Promise<void>
  /** The kind of the option that the client chose, or `cancelled`. */
  readonly ask: (toolCall: object) => Promise<string>
  readonly setMode: (mode: string) => Promise<void>
  readonly cancelled: Promise<void>
  readonly writeRaw: (line: string) => void
  readonly exit: (code: number) => void
}

const chunk = (stage: Stage, text: string, sessionUpdate = "agent_message_chunk"): Promise<void> =>
  stage.update({ sessionUpdate, content: { type: "text", text } })

const firstWord = (text: string): [string, string] => {
  const [, word = "", rest = ""] = /^(\S*)\s?(.*)$/s.exec(text) ?? []
  return [word, rest]
}

let toolCalls = 0

async function useTool(stage: Stage, kind: string, title: string, act?: () => Promise<string>): Promise<void> {
  const toolCall = { toolCallId: `call-${++toolCalls}`, kind, title }
  await stage.update({ sessionUpdate: "tool_call", ...toolCall, status: "pending" })
  const answer = await stage.ask(toolCall)
  const isAllowed = answer.startsWith("allow")
  const said = isAllowed && act !== undefined ? await act() : answer
  const status = isAllowed ? "completed" : "failed"
  await stage.update({ sessionUpdate: "tool_call_update", toolCallId: toolCall.toolCallId, status })
  await chunk(stage, `${said}\n`)
}

const forever = new Promise<void>(() => {})

const commands: Readonly<Record<string, (stage: Stage, rest: string) => unknown>> = {
  say: (stage, text) => chunk(stage, text),
  think: (stage, text) => chunk(stage, text, "agent_thought_chunk"),
  plan: (stage, steps) =>
    stage.update({
      sessionUpdate: "plan",
      entries: steps.split(";").map((step) => {
        const [, mark, content] = /^\s*([x>] )?(.*)$/.exec(step) ?? []
        return { content, priority: "medium", status: mark === "x " ? "completed" : mark ? "in_progress" : "pending" }
      }),
    }),
  /** `!chunks COUNT [BYTES]` */
  async chunks(stage, rest) {
    const [count = 0, bytes = 0] = rest.split(" ").map(Number)
    for (let index = 0; index < count; index++) await chunk(stage, `${index} `.padEnd(bytes, "x"))
  },
  /** `!ticks COUNT MILLISECONDS`: each chunk is the time at which it was sent. */
  async ticks(stage, rest) {
    const [count = 0, pause = 0] = rest.split(" ").map(Number)
    for (let index = 0; index < count; index++)
      await sleep(pause).then(() => chunk(stage, `${process.hrtime.bigint()}`))
  },
  ask: (stage, rest) => useTool(stage, ...firstWord(rest)),
  write(stage, rest) {
    const [path, text] = firstWord(rest)
    const write = (): Promise<string> => writeFile(resolve(stage.cwd, path), `${text}\n`).then(() => `Wrote ${path}.`)
    return useTool(stage, "edit", `Write ${path}`, write)
  },
  run: (stage, command) =>
    useTool(
      stage,
      "execute",
      command,
      () =>
        new Promise((done) =>
          exec(command, { cwd: stage.cwd }, (error, out, err) => done(`${out}${err}exit ${error?.code ?? 0}`)),
        ),
    ),
  mode: (stage, mode) => stage.setMode(mode),
  recall: (stage) => chunk(stage, JSON.stringify(stage.heard.slice(0, -1))),
  setup: (stage) => chunk(stage, JSON.stringify(stage.setup())),
  sleep: (stage, ms) => Promise.race([sleep(Number(ms)), stage.cancelled]),
  wait: (stage) => stage.cancelled,
  hang: () => forever,
  late: (stage, text) => void sleep(20).then(() => chunk(stage, text)),
  junk: (stage, line) => stage.writeRaw(line),
  fail: (_, message) => Promise.reject(new Error(message)),
  limit: () => Promise.reject(new Error("You've hit your usage limit")),
  crash(stage) {
    stage.exit(3)
    return forever
  },
}

/** Only the last block can be a script, so that history which quotes one does not run it. */
export async function perform(stage: Stage, blocks: ReadonlyArray<string>, isCancelled: () => boolean): Promise<void> {
  const last = blocks.at(-1) ?? ""
  if (!last.startsWith("!")) {
    const bytes = Buffer.byteLength(blocks.join(""))
    const echo =
      blocks.length > 1
        ? `I was given ${bytes} bytes, ending: ${abbreviate(last, 200)}`
        : `You said: ${abbreviate(last, 200)}`
    return chunk(stage, `(scripted agent) ${echo}`)
  }
  for (const line of last.split("\n").filter((each) => each.startsWith("!"))) {
    const [name, rest] = firstWord(line.slice(1))
    if (isCancelled()) return
    if (!Object.hasOwn(commands, name)) throw new Error(`the scripted agent has no command !${name}`)
    await commands[name]?.(stage, rest)
  }
}
