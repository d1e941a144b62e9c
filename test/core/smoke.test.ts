import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { setUp } from "../layers/daemon.ts"

it.scoped("smoke", () =>
  Effect.gen(function* () {
    const { client, restart } = yield* setUp()
    const id = yield* client.newChat()
    expect(yield* client.say(id, "hello")).toContain("hello")
    const next = yield* restart
    expect(yield* next.client.say(id, "!recall")).toBe('["hello"]')
    const h = yield* next.client.call("_acpmux/handoff_prepare", { sessionId: id, harness: "beta", handoffKey: "k" })
    console.log(h.capsule.text)
  }),
)
