import { once } from "node:events"
import { existsSync } from "node:fs"
import { expect, it, onTestFinished } from "vitest"
import { scratchUser } from "../support/scratch.ts"

it("a scratch user takes along a daemon that does not listen yet", async () => {
  // Node waits in this module before it runs the daemon.
  const slowStart = { NODE_OPTIONS: "--import=data:text/javascript,await%20new%20Promise(r=>setTimeout(r,30000))" }
  const user = scratchUser()
  const daemon = user.spawn(["daemon", "run"], { env: slowStart })
  onTestFinished(() => void daemon.kill())
  const exited = once(daemon, "exit")
  await user.dispose()
  expect(await exited).toEqual([null, "SIGKILL"])
  expect(existsSync(user.root)).toBe(false)
})
