// Writes test/fixtures/home-v1 with today's code: node test/reliability/makeFixture.ts
// Once a format has been released its fixture must stay as it is, and the next format gets a folder of its own.
import * as nodeFs from "node:fs"
import { Effect } from "effect"
import { homeFormat } from "../../src/domain/formats.ts"
import { makeMachine, setUp } from "../layers/daemon.ts"
import { copyTree, fixture, viewOf } from "./fixture.ts"
import { reaches, submit, transfer } from "./scenarios/actions.ts"

const live = Effect.fnUntraced(function* (here, there) {
  const { client, machine } = here
  const call = (method, params) => client.call(`_acpmux/${method}`, params)
  yield* client.call("acp.trust.set", { cwd: machine.project, level: "trusted" })

  yield* client.newChat({ name: "fix-login", policy: "approve-reads" })
  yield* client.prompt("fix-login", "Fix the login. Café, 日本語 and 😀 must work.")
  yield* client.prompt("fix-login", "!plan x Read the code;> Write a test\n!ask read Read login.ts\n!chunks 12 100")
  yield* submit(here, "fix-login", "edit", "!ask edit Edit login.ts")
  const { permissionId } = yield* client.pending("fix-login")
  yield* call("permission_respond", { sessionId: "fix-login", permissionId, optionId: "allow_once" })
  yield* reaches(here, "fix-login", ({ turn }) => turn === null)
  yield* call("set_rules", { sessionId: "fix-login", rules: { autoDeny: ["git push"] } })
  yield* call("tag", { sessionId: "fix-login", set: { ticket: "LOGIN" } })
  yield* call("draft_set", { sessionId: "fix-login", text: "And then" })

  const prepare = (handoffKey) => call("handoff_prepare", { sessionId: "fix-login", harness: "beta", handoffKey })
  const checkpoint = { ref: "HEAD", attest: true }
  const started = yield* call("handoff_start", { ...(yield* prepare("started")), capsule: undefined, checkpoint })
  yield* reaches(here, started.targetSessionId, ({ turn }) => turn === null)
  const { handoffId } = yield* prepare("draft")
  yield* call("handoff_draft", { handoffId, revision: 1, draftKey: "edit", capsule: { text: "Carry on." }, checkpoint })

  yield* client.newChat({ name: "closed" })
  yield* client.call("session/close", { sessionId: "closed" })

  for (const [name, from, to] of [
    ["moved-away", here, there],
    ["arrived", there, here],
  ]) {
    yield* from.client.newChat({ name })
    yield* from.client.prompt(name, "Run the slow tests")
    yield* transfer(from, to, "peer", name)
  }

  yield* call("machine_join", { team: "blue" })
  yield* call("machine_consent_set", { surface: "screen", granted: true, forMs: "until_revoked" })

  yield* client.newChat({ name: "cut-off" })
  yield* submit(here, "cut-off", "running", "!wait")
  yield* submit(here, "cut-off", "held", "!say It waited.")
})

const make = Effect.gen(function* () {
  const here = yield* setUp({ config: { store: { segmentBytes: 4096 } } })
  yield* live(here, yield* setUp({ userHome: "/home/vm" }))
  yield* here.daemon.stop
  const { disk, home } = here.machine
  // A daemon in memory has no lock to take, and so does not claim its home.
  here.machine.write(`${home}/${homeFormat.file}`, { schema: homeFormat.schema })
  nodeFs.rmSync(fixture.home, { recursive: true, force: true })
  copyTree([disk, home], [nodeFs, fixture.home])

  const machine = makeMachine()
  copyTree([nodeFs, fixture.home], [machine.disk, machine.home])
  const view = yield* viewOf((yield* setUp({}, machine)).client)
  nodeFs.writeFileSync(fixture.view, `${JSON.stringify(view, null, 1)}\n`)
})

await Effect.runPromise(Effect.scoped(make))
