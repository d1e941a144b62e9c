// Runs shell commands in the real sandbox, as a remote chat's agent would, without a daemon.
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { Effect, Layer, ManagedRuntime } from "effect"
import { onTestFinished } from "vitest"
import { makeTable } from "../../../src/harness/profiles.ts"
import * as FileSystemLayer from "../../../src/layers/FileSystem.ts"
import { homeFrom } from "../../../src/layers/Home.ts"
import * as ProcessesLayer from "../../../src/layers/Processes.ts"
import * as SandboxLayer from "../../../src/layers/sandbox/Sandbox.ts"
import { Chats } from "../../../src/services/Chats.ts"
import { Home } from "../../../src/services/Home.ts"
import { Processes } from "../../../src/services/Processes.ts"
import { Profile } from "../../../src/services/Profile.ts"
import { Sandbox } from "../../../src/services/Sandbox.ts"

export function sandboxOf(user, config = {}) {
  const table = makeTable(config, {})
  const chats = new Map()
  mkdirSync(join(user.home, ".claude"), { recursive: true })
  const runtime = ManagedRuntime.make(
    Layer.provideMerge(
      SandboxLayer.layer,
      Layer.mergeAll(
        FileSystemLayer.layer,
        ProcessesLayer.layer,
        Layer.succeed(Home, homeFrom(user.env)),
        Layer.succeed(Profile, { current: Effect.succeed(table), lastGood: () => table }),
        Layer.succeed(Chats, { get: (id) => Effect.succeed({ state: () => ({ file: chats.get(id) }) }) }),
      ),
    ),
  )
  onTestFinished(() => runtime.dispose())

  const confined = (script, { later, ...fields } = {}) =>
    Effect.gen(function* () {
      const file = { id: "one", name: "fix", harness: "claude", family: "claude", cwd: user.project, ...fields }
      chats.set(file.id, file)
      const command = yield* (yield* Sandbox).confine({ argv: ["bash", "-c", script], env: user.env }, file)
      const { code, stdout, stderr } = yield* (yield* Processes).run(command)
      chats.set(file.id, { ...file, ...later })
      return { code, stdout: stdout.toString(), stderr }
    }).pipe(Effect.scoped)

  return {
    /** `chat` holds fields of the chat, and in `later` those that change while the script runs. */
    sh: (script, chat) => runtime.runPromise(confined(script, chat)),
    refusal: (chat) => runtime.runPromise(Effect.flip(confined("true", chat))),
  }
}
