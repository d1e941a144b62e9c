import * as nodeFs from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { onTestFinished } from "vitest"
import { makeMachine, setUp } from "../layers/daemon.ts"
import { scratchUser } from "../support/scratch.ts"
import { copyTree, fixture, viewOf } from "./fixture.ts"
import { reaches } from "./scenarios/actions.ts"

const expected = JSON.parse(nodeFs.readFileSync(fixture.view, "utf8"))

it.scoped("shows all of a stored home as the version that wrote it did, and carries on with it", () =>
  Effect.gen(function* () {
    const machine = makeMachine()
    copyTree([nodeFs, fixture.home], [machine.disk, machine.home])
    const { client } = yield* setUp({}, machine)
    expect(yield* viewOf(client)).toMatchObject(expected)

    const repeat = yield* client.prompt("fix-login", "never sent", { promptId: "edit" })
    expect(repeat._meta.acpmux).toMatchObject({ duplicate: true, status: "completed" })
    yield* client.call("_acpmux/queue_edit", { sessionId: "cut-off", op: "resume" })
    const { preview } = yield* reaches({ client }, "cut-off", ({ turn, queued }) => turn === null && queued === 0)
    expect(preview).toBe("It waited.")
    expect(machine.heard).toHaveLength(1)
  }),
)

function userWithFixture() {
  const user = scratchUser()
  onTestFinished(user.dispose)
  nodeFs.cpSync(fixture.home, user.acpmuxHome, { recursive: true })
  user.configure({})
  return user
}

const storageFindings = async (user) => {
  const { code, stdout } = await user.run(["doctor", "--json"])
  return { code, findings: JSON.parse(stdout).findings.filter(({ subject }) => /storage|config/.test(subject)) }
}

it("has doctor find it whole, and then name each damaged file", async () => {
  const user = userWithFixture()
  const { sessions } = await user.json(["ls", "--all"])
  expect(sessions.map(({ name }) => name).sort()).toEqual(Object.keys(expected.chats).sort())
  expect((await storageFindings(user)).findings).toMatchObject([{ state: "ok" }])
  await user.ok(["daemon", "stop"])

  const inChat = (name, file) => join("sessions", expected.chats[name].info.sessionId, file)
  const handoff = join("handoffs", nodeFs.readdirSync(join(user.acpmuxHome, "handoffs"))[0])
  const spoiled = ["config.json", inChat("closed", "session.json"), handoff]
  for (const file of [...spoiled, inChat("arrived", "events/000001.ndjson")]) {
    nodeFs.appendFileSync(join(user.acpmuxHome, file), '{"seq":')
  }
  const { code, findings } = await storageFindings(user)
  expect(code).toBe(1)
  expect(findings).toHaveLength(4)
  for (const named of [...spoiled, "torn-000001"]) expect(findings.map(({ detail }) => detail).join()).toContain(named)
  expect((await user.ok(["log", "fix-login"])).stdout).toContain("日本語")
})

it("refuses a home of a newer format by name, and leaves it untouched", async () => {
  const user = userWithFixture()
  nodeFs.writeFileSync(join(user.acpmuxHome, "format.json"), '{"schema":"acpmux.home.v2"}')
  const everything = () =>
    ["", ...nodeFs.readdirSync(user.acpmuxHome, { recursive: true })].map(
      (name) => `${name} ${nodeFs.statSync(join(user.acpmuxHome, name)).ctimeMs}`,
    )
  const before = everything()
  for (const args of [["ls"], ["daemon", "run"]]) {
    expect(await user.run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining("acpmux.home.v2") })
  }
  expect(everything()).toEqual(before)
})
