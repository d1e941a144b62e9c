import { spawnSync } from "node:child_process"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { readText } from "../support/input.ts"
import { CliError } from "../support/runVerb.ts"

/** The text as the user leaves it in their editor. */
export const openEditor = Effect.fnUntraced(function* (text: string) {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "acpmux-"))),
    (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true })),
  )
  const path = join(folder, "capsule.md")
  writeFileSync(path, text, { mode: 0o600 })
  // As in git, the variable is a shell command. The path is an argument, and never code.
  const editor = process.env.VISUAL || process.env.EDITOR || "vi"
  const { status } = spawnSync("/bin/sh", ["-c", `${editor} "$1"`, editor, path], { stdio: "inherit" })
  if (status !== 0)
    return yield* new CliError({ message: `${editor} failed, so the capsule is unchanged. Set EDITOR.` })
  return yield* readText(path)
}, Effect.scoped)
