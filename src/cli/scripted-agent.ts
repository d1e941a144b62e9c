import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs"
import { homedir } from "node:os"
import { basename, join } from "node:path"
import { type AgentProcess, runScriptedAgent } from "./scripted/agent.ts"
import type { Define } from "./verbs.ts"

function storeIn(folder: string): AgentProcess["store"] {
  const pathOf = (sessionId: string): string => join(folder, `${basename(sessionId)}.jsonl`)
  return {
    read: (sessionId) =>
      existsSync(pathOf(sessionId))
        ? readFileSync(pathOf(sessionId), "utf8")
            .split("\n")
            .slice(0, -1)
            .map((line) => JSON.parse(line) as string)
        : undefined,
    append(sessionId, prompt) {
      mkdirSync(folder, { recursive: true, mode: 0o700 })
      appendFileSync(pathOf(sessionId), `${JSON.stringify(prompt)}\n`, { mode: 0o600 })
    },
  }
}

export const define: Define = (command) =>
  command
    .option("--modes <list>", "its modes; it starts in the first", (list) => list.split(","))
    .option("--stuck-mode", "never change mode")
    .option("--load-only", "offer session/load but not session/resume")
    .option("--logged-out", "refuse to open a session")
    .option("--quota <prompts>", "then fail on a usage limit", Number)
    .option("--mute", "never answer")
    .action((quirks) => {
      const { stdin: input, stdout: output, env } = process
      const exit = (code: number): unknown => output.write("", () => process.exit(code))
      runScriptedAgent({ input, output, env, exit, store: storeIn(join(homedir(), ".acpmux-scripted-agent")) }, quirks)
    })
