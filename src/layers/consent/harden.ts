import * as Effect from "effect/Effect"
import { isLinux, libcFunction } from "../system/libc.ts"

const PR_SET_DUMPABLE = 4
const prctl = libcFunction<[number, number]>("int prctl(int, unsigned long)")

/** Keeps this process's secrets from the user's other programs: no reading its memory or pipes, and no inspector. */
export const harden: Effect.Effect<void> = Effect.suspend(() => {
  process.on("SIGUSR1", () => {})
  return !isLinux || prctl(PR_SET_DUMPABLE, 0) === 0 ? Effect.void : Effect.dieMessage("cannot protect this process")
})
