// The whole command, on real files: every planted fact is kept, and no planted secret leaks.
import { statSync, unlinkSync } from "node:fs"
import { afterAll, assert, describe, it } from "@effect/vitest"
import { scratchUser } from "../support/scratch.ts"
import { formats } from "./support/formats.ts"
import { plantChat } from "./support/planted.ts"
import { fuzzRuns } from "./support/random.ts"

const user = scratchUser()
afterAll(() => user.dispose())
let seeds = 0

describe.each(Object.keys(formats))("in the format of %s", (format) => {
  it.each([
    ["10 KB", 10_000, fuzzRuns(2)],
    ["1 MB", 1_000_000, fuzzRuns(2)],
    ["200 MB", 200_000_000, 1],
  ])(
    "a chat of %s keeps its facts",
    async (_, bytes, runs) => {
      // The daemon learns of its own chats when it starts.
      if (format === "acpmux") await user.run(["daemon", "stop"])
      const chats = Array.from({ length: runs }, () =>
        plantChat({ format, bytes, seed: ++seeds, home: user.home, cwd: user.project }),
      )
      for (const { id, path, faultsIn } of chats) {
        const before = statSync(path)
        const { capsule } = await user.json(["continue", id, "--to", "beta"])
        assert.deepStrictEqual(faultsIn(capsule.text), [], id)
        assert.isAtMost(Buffer.byteLength(capsule.text), 65_536)
        assert.strictEqual(statSync(path).size, before.size)
        // The daemon opens a log of its own for writing, but never an agent's store.
        if (format !== "acpmux") assert.strictEqual(statSync(path).mtimeMs, before.mtimeMs)
        await user.ok(["close", (await user.json(["ls"])).sessions.find(({ harness }) => harness === "beta").name])
        if (format === "acpmux") await user.ok(["rm", id])
        else unlinkSync(path)
      }
    },
    600_000,
  )
})
