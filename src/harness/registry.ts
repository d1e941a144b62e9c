import { basename } from "node:path"
import type { ProfileConfig } from "../domain/config.ts"
import { claude } from "./claude/agent.ts"
import { codex } from "./codex/agent.ts"
import { gemini } from "./gemini.ts"
import type { Harness } from "./Harness.ts"
import { opencode } from "./opencode.ts"

export const harnesses: ReadonlyArray<Harness> = [claude, codex, gemini, opencode]

export const harnessOf = (family: string | undefined): Harness | undefined =>
  harnesses.find((harness) => harness.family === family)

/** What a program's name contains, and the family that this gives. The first match wins. */
const programs = [
  ["codex", "codex"],
  ["opencode", "opencode"],
  ["gemini", "gemini"],
  ["pi-acp", "pi"],
  ["omp", "omp"],
  ["prime-agent", "prime"],
  ["claude", "claude"],
] as const

/** The family of the program that a command line runs, whatever its profile declares. */
export function familyOfArgv(argv: ReadonlyArray<string>): string | undefined {
  const names = argv.map((word) => basename(word).toLowerCase())
  return programs.find(([part]) => names.some((name) => name.includes(part)))?.[1]
}

export const familyOf = (name: string, { family, argv }: ProfileConfig): string =>
  family ?? familyOfArgv(argv) ?? name.replace(/[-_.].*/s, "").toLowerCase()

// These two marks cannot be mistaken, so they count under whatever family a profile declares.

export const isFromSubagent = (update: unknown): boolean => harnesses.some((each) => each.isFromSubagent?.(update))

export const meansInUse = (reason: string | undefined): boolean =>
  reason !== undefined && harnesses.some(({ inUseReason }) => inUseReason === reason)

/** Text from elsewhere, made safe to send as a prompt: it runs no slash command and attaches no file. */
export function inertText(family: string | undefined, text: string): string {
  const escaped = harnessOf(family)?.escapeText?.(text) ?? text
  return escaped.replace(/^(\s*)\//, "$1\\/")
}
