import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { bin } from "../support/scratch.ts"

export const relay = `${process.execPath} ${fileURLToPath(new URL("relay.mjs", import.meta.url))}`

/** Puts a shell script first on a user's PATH. */
export function install(user, name, script) {
  const programs = join(user.root, "programs")
  mkdirSync(programs, { recursive: true })
  writeFileSync(join(programs, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 })
  if (!user.env.PATH.startsWith(programs)) user.env.PATH = `${programs}:${user.env.PATH}`
}

export const installAcpmux = (user) => install(user, "acpmux", `exec ${process.execPath} ${bin} "$@"`)
