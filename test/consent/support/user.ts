import { onTestFinished } from "vitest"
import { scratchUser } from "../../support/scratch.ts"

/** A scratch user that lasts as long as the test. */
export function newUser(options) {
  const user = scratchUser(options)
  onTestFinished(() => user.dispose())
  return user
}
