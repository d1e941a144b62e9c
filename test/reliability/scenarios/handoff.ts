import { Effect } from "effect"
import { expect } from "vitest"
import { reaches } from "./actions.ts"
import { listed } from "./checks.ts"

const capsule = "The edited capsule."
const rules = { autoDeny: ["execute"] }

const prepare = (world) =>
  world.here.client.call("_acpmux/handoff_prepare", { sessionId: "work", harness: "beta", handoffKey: "key" })

export const handoff = {
  hosts: { here: { config: { permissionPolicy: "approve-all" } } },
  setUp: ({ here: { client } }) =>
    Effect.gen(function* () {
      yield* client.newChat({ name: "work", policy: "approve-reads" })
      yield* client.call("_acpmux/set_rules", { sessionId: "work", rules })
      yield* client.prompt("work", "Fix the login")
    }),
  steps: {
    prepare: (world) => Effect.map(prepare(world), ({ handoffId }) => (world.handoffId = handoffId)),
    draft: ({ here, handoffId }) =>
      here.client.call("_acpmux/handoff_draft", {
        handoffId,
        revision: 1,
        draftKey: "edit",
        capsule: { text: capsule },
        checkpoint: { ref: "HEAD", attest: true },
      }),
    start: ({ here, handoffId }) => here.client.call("_acpmux/handoff_start", { handoffId, revision: 2 }),
  },
  check: (world, isDone) =>
    Effect.gen(function* () {
      const { client, machine } = world.here
      const targets = (yield* listed(world.here)).filter(({ harness }) => harness === "beta")
      expect(targets.length, "targets").toBeLessThanOrEqual(1)
      for (const { sessionId } of targets) {
        expect(yield* client.info(sessionId)).toMatchObject({ policy: "approve-reads", rulesJson: rules })
      }
      const sent = machine.heard.slice(1)
      expect(sent.length, "capsules that were sent").toBeLessThanOrEqual(isDone("draft") ? 1 : 0)
      for (const text of sent) expect(text).toContain(capsule)
      if (!isDone("prepare")) return

      const found = yield* client.call("_acpmux/handoff_get", { handoffId: world.handoffId })
      expect(found.target.sessionId).toBe(targets[0]?.sessionId)
      expect((yield* prepare(world)).handoffId).toBe(world.handoffId)
      if (isDone("draft")) expect(found).toMatchObject({ revision: 2, capsule: { text: capsule } })
      if (sent.length > 0) expect(found.state).toMatch(/^start/)
      if (!isDone("start")) return

      expect(found.state).toBe("started")
      const { lastTurn } = yield* reaches(world.here, found.target.sessionId, ({ turn }) => turn === null)
      expect(lastTurn?.turnId).toBe(found.turnId)
      if (machine.heard.length === 1) expect(lastTurn.status, "a capsule that was never sent").toBe("failed")
    }),
}
