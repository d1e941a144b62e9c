// Reading what the user gives: arguments, stdin, files and answers at the terminal.
import { createReadStream } from "node:fs"
import { InvalidArgumentError } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import { digText } from "../../domain/json.ts"
import { limits } from "../../domain/limits.ts"
import { type CliError, usageError } from "./runVerb.ts"

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Expected a whole number.")
  return Number(text)
}

export const collect = (value: string, earlier: ReadonlyArray<string> = []): Array<string> => [...earlier, value]

/** A UTF-8 file, or stdin for `-`. */
export const readText = (path: string): Effect.Effect<string, CliError> =>
  Effect.tryPromise({
    try: async () => {
      const chunks: Array<Buffer> = []
      let bytes = 0
      for await (const chunk of (path === "-" ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
        bytes += chunk.length
        if (bytes > limits.messageBytes) throw new Error(`it is over the limit of ${limits.messageBytes / 2 ** 20} MiB`)
        chunks.push(chunk)
      }
      return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks))
    },
    catch: (error) => usageError(`cannot read ${path === "-" ? "stdin" : path}: ${digText(error, "message")}`),
  })

/** A prompt argument, where `-` means stdin. */
export const readPrompt = (argument: string): Effect.Effect<string, CliError> =>
  Effect.filterOrFail(
    argument === "-" ? readText("-") : Effect.succeed(argument),
    (text) => text.trim() !== "",
    () => usageError("the prompt is empty"),
  )

/** What was typed before a question appeared must not answer it. */
const dropTypedAhead = Effect.async<void>((resume) => {
  const onKeys = (keys: Buffer): unknown => keys.includes(3) && process.emit("SIGINT")
  const stop = (): void => void process.stdin.off("data", onKeys).setRawMode(false).pause()
  process.stdin.setRawMode(true).on("data", onKeys).resume()
  const timer = setTimeout(() => resume(Effect.sync(stop)), 30)
  return Effect.sync(() => {
    clearTimeout(timer)
    stop()
  })
})

/** One line from the terminal. Undefined at Ctrl-D. */
const askLine = Effect.fnUntraced(function* (question: string) {
  const { createInterface } = yield* Effect.promise(() => import("node:readline"))
  return yield* Effect.async<string | undefined>((resume) => {
    const reader = createInterface({ input: process.stdin, output: process.stderr })
    let answer: string | undefined
    reader.on("SIGINT", () => process.emit("SIGINT"))
    reader.on("close", () => {
      if (answer === undefined) process.stderr.write("\n")
      resume(Effect.succeed(answer))
    })
    reader.question(question, (typed) => {
      answer = typed
      reader.close()
    })
    return Effect.sync(() => reader.close())
  })
})

export const menuOf = (choices: ReadonlyArray<string>): string =>
  choices.map((choice) => `[${choice[0]}]${choice.slice(1)}`).join(", ")

/** The choice that the typed text starts. Enter alone chooses nothing. */
export const pick = <Choice extends string>(choices: ReadonlyArray<Choice>, typed: string): Choice | undefined =>
  choices.find((choice) => typed.trim() !== "" && choice.startsWith(typed.trim().toLowerCase()))

/** Asks until one is picked. Undefined at Ctrl-D. */
export const choose = Effect.fnUntraced(function* <Choice extends string>(
  question: string,
  choices: ReadonlyArray<Choice>,
) {
  yield* dropTypedAhead
  while (true) {
    const typed = yield* askLine(`${question} ${menuOf(choices)}: `)
    const chosen = pick(choices, typed ?? "")
    if (typed === undefined || chosen !== undefined) return chosen
  }
})
