import { onTestFinished } from "vitest"
import { scratchUser } from "./scratch.ts"

/** A scratch user that goes away with the running test. */
export function testUser(options) {
  const user = scratchUser(options)
  onTestFinished(() => user.dispose())
  return user
}
