import { createRequire } from "node:module"
import type * as Koffi from "koffi"

const buttons = [1, 2, 3, 4, 5]

export function loadX11(): { readonly x11: Koffi.LibraryHandle; readonly xtest: Koffi.LibraryHandle } {
  const koffi = createRequire(import.meta.url)("koffi") as typeof Koffi
  return { x11: koffi.load("libX11.so.6"), xtest: koffi.load("libXtst.so.6") }
}

/** Sends a key-up for each key that is down, and likewise for buttons. X ignores one for a key that a person holds. */
export function releaseHeldInput(): void {
  const { x11, xtest } = loadX11()
  const display: unknown = x11.func("void* XOpenDisplay(const char*)")(null)
  if (display === null) throw new Error(`cannot open the display ${process.env.DISPLAY}`)

  const key = xtest.func("int XTestFakeKeyEvent(void*, unsigned int, int, unsigned long)")
  const button = xtest.func("int XTestFakeButtonEvent(void*, unsigned int, int, unsigned long)")
  const down = new Uint8Array(32)
  x11.func("int XQueryKeymap(void*, _Out_ void*)")(display, down)
  for (const [index, bits] of down.entries()) {
    for (let bit = 0; bit < 8; bit++) if (bits & (1 << bit)) key(display, index * 8 + bit, 0, 0)
  }
  for (const number of buttons) button(display, number, 0, 0)
  x11.func("int XCloseDisplay(void*)")(display)
}
