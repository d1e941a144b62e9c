import { homedir } from "node:os"
import { join, resolve } from "node:path"
import * as Layer from "effect/Layer"
import type { ProcessEnv } from "../harness/Harness.ts"
import { Home } from "../services/Home.ts"

function fnv1a64(text: string): string {
  let hash = 0xcbf29ce484222325n
  for (const byte of Buffer.from(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n)
  return hash.toString(16).padStart(16, "0")
}

/** Node cuts an over-long socket path short without a word, so a long one is replaced. */
export const socketPath = (preferred: string, owner: string): string =>
  Buffer.byteLength(preferred) < 96 ? preferred : `/tmp/acpmux-${process.getuid?.()}-${fnv1a64(owner)}.sock`

export function homeFrom(env: ProcessEnv): Home["Type"] {
  const userHome = env.HOME || homedir()
  const directory = resolve(env.ACPMUX_HOME || join(userHome, ".acpmux"))
  return {
    directory,
    socket: socketPath(resolve(env.ACPMUX_SOCKET || join(directory, "acpmux.sock")), directory),
    userHome,
    env,
    selfArgv: [process.execPath, ...process.argv.slice(1, 2)],
  }
}

export const layer: Layer.Layer<Home> = Layer.sync(Home, () => homeFrom(process.env))
