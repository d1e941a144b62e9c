// The system calls that Node lacks.
import { createRequire } from "node:module"
import type * as Koffi from "koffi"

export const isLinux = process.platform === "linux"

let library: ReturnType<typeof Koffi.load> | undefined

/** A C function by its prototype. The native module loads on the first call. */
export function libcFunction<Args extends Array<unknown>>(prototype: string): (...args: Args) => number {
  let bound: ((...args: Args) => number) | undefined
  return (...args) => {
    library ??= (createRequire(import.meta.url)("koffi") as typeof Koffi).load(
      isLinux ? "libc.so.6" : "libSystem.B.dylib",
    )
    bound ??= library.func(prototype)
    return bound(...args)
  }
}
