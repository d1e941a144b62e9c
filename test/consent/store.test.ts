// Damage to the consent store grants nothing, is named, and stops nothing else.
import { describe, expect, it } from "@effect/vitest"
import { Effect, FastCheck } from "effect"
import { auditFileBytes } from "../../src/layers/consent/store/auditLog.ts"
import { consentOf, granted, joined, none } from "./support/store.ts"
import { fuzzRuns } from "./support/wire.ts"

const files = ["enrolled.json", "consent.json"]
const closed = { consentRequired: true, consent: none }

const damages = {
  empty: () => "",
  torn: (text) => text.slice(0, -10),
  zeroed: (text) => "\0".repeat(text.length),
  "no object": () => "[]",
  "of the wrong types": (text) => text.replace('"acme"', "7").replace(/"expiresAt":\d+/, '"expiresAt":"never"'),
}

/** Changes the disk while no daemon runs. */
const afterRestart = Effect.fnUntraced(function* (change) {
  const { daemon, machine, folder, restart } = yield* granted()
  yield* daemon.stop
  const { disk } = machine
  const edit = (name, rewrite) =>
    disk.writeFileSync(`${folder}/${name}`, rewrite(disk.readFileSync(`${folder}/${name}`, "utf8")))
  change({ disk, folder, edit })
  const next = yield* restart
  return { ...next, disk, folder, consent: consentOf(next.client) }
})

describe.each(files)("%s", (name) => {
  it.scoped.each(Object.keys(damages))("when %s grants nothing, and is kept by the next change", (kind) =>
    Effect.gen(function* () {
      const { consent, client, disk, folder } = yield* afterRestart(({ edit }) => edit(name, damages[kind]))
      const found = disk.readFileSync(`${folder}/${name}`, "utf8")
      expect(yield* consent.get).toMatchObject({ ...closed, problem: expect.stringContaining(`${name} is damaged`) })
      expect(yield* client.say(yield* client.newChat(), "!say hello")).toBe("hello")

      yield* consent.grant("screen")
      expect(yield* consent.get).toMatchObject({
        consent: { screen: "granted", control: "none" },
        team: name === "consent.json" ? "acme" : null,
        problem: null,
      })
      expect(disk.readFileSync(`${folder}/${name}.damaged`, "utf8")).toBe(found)
    }),
  )

  it.scoped("reads the same with a byte order mark and CRLF", () =>
    Effect.gen(function* () {
      const resave = (text) => `\ufeff${JSON.stringify(JSON.parse(text), null, 2).replaceAll("\n", "\r\n")}\r\n\r\n`
      const { consent } = yield* afterRestart(({ edit }) => edit(name, resave))
      expect(yield* consent.get).toMatchObject({ consent: { control: "granted" }, team: "acme", problem: null })
    }),
  )

  it.scoped("from a newer acpmux grants nothing, and is left as it is", () =>
    Effect.gen(function* () {
      const { consent, disk, folder } = yield* afterRestart(({ edit }) =>
        edit(name, (text) => text.replace(".v1", ".v2")),
      )
      const before = files.map((each) => disk.readFileSync(`${folder}/${each}`, "utf8"))
      for (const change of [consent.grant("screen"), consent.revoke("screen")]) {
        expect((yield* Effect.flip(change)).reason).toBe("storage.newer_format")
      }
      expect(yield* consent.get).toMatchObject({ ...closed, problem: expect.stringContaining("Upgrade acpmux") })
      expect(files.map((each) => disk.readFileSync(`${folder}/${each}`, "utf8"))).toEqual(before)
    }),
  )
})

it.scoped.each(["", "/consent.json"])("a symbolic link at machine-consent%s is not followed", (name) =>
  Effect.gen(function* () {
    const { consent } = yield* afterRestart(({ disk, folder }) => {
      disk.renameSync(folder + name, "/home/user/elsewhere")
      disk.symlinkSync("/home/user/elsewhere", folder + name)
    })
    expect(yield* consent.get).toMatchObject({ ...closed, problem: expect.stringContaining("is a symlink") })
    if (name === "") expect((yield* Effect.flip(consent.grant("screen"))).message).toContain("Move it away")
  }),
)

it.scoped("a grant written behind the daemon counts neither now nor after a restart", () =>
  Effect.gen(function* () {
    const { consent, machine, folder, restart } = yield* joined()
    yield* consent.grant("screen")
    const forever = { expiresAt: null }
    machine.write(`${folder}/consent.json`, {
      schema: "acpmux.consent.v1",
      grantedAt: 1,
      screen: forever,
      control: forever,
    })
    expect(yield* consent.get).toMatchObject({ ...closed, problem: expect.stringContaining("another program") })
    expect(yield* consent.events).toEqual(["join", "grant screen", "revoke screen"])
    expect(yield* consentOf((yield* restart).client).get).toMatchObject({ ...closed, team: "acme" })
  }),
)

it.scoped("no change to the bytes of the store widens it", () =>
  Effect.gen(function* () {
    const { constantFrom, nat, record, uint8Array } = FastCheck
    const splice = record({ name: constantFrom(...files), at: nat(110), cut: nat(20), bytes: uint8Array() })
    let rig = yield* joined()
    const { machine, folder } = rig
    yield* rig.consent.grant("screen")
    const sound = files.map((name) => [name, machine.disk.readFileSync(`${folder}/${name}`)])
    for (const change of FastCheck.sample(splice, { seed: 4, numRuns: Math.ceil(fuzzRuns / 10) })) {
      const spliced = (bytes) =>
        Buffer.concat([bytes.subarray(0, change.at), change.bytes, bytes.subarray(change.at + change.cut)])
      for (const [name, bytes] of sound)
        machine.disk.writeFileSync(`${folder}/${name}`, name === change.name ? spliced(bytes) : bytes)
      rig = yield* rig.restart
      expect(yield* consentOf(rig.client).get).toMatchObject({ consentRequired: true, consent: { control: "none" } })
    }
  }),
)

describe("the log", () => {
  it.scoped("goes on after a torn line, and counts it", () =>
    Effect.gen(function* () {
      const { consent } = yield* afterRestart(({ edit }) => edit("decisions.ndjson", damages.torn))
      yield* consent.revoke("screen")
      expect(yield* consent.events).toEqual(["join", "grant screen", "revoke screen"])
      expect((yield* consent.log).unreadableLines).toBe(1)
    }),
  )

  it.scoped("is bounded, and no number of refusals pushes a grant out", () =>
    Effect.gen(function* () {
      const { client, consent, machine, folder } = yield* granted()
      const refuse = client.call("_acpmux/machine_consent_refused", { surface: "screen" })
      yield* refuse
      const line = machine.disk.readFileSync(`${folder}/calls.ndjson`, "utf8")
      for (let round = 0; round < 3; round++) {
        machine.disk.appendFileSync(`${folder}/calls.ndjson`, line.repeat(auditFileBytes / line.length))
        yield* refuse
      }
      const logs = machine.disk.readdirSync(folder).filter((name) => name.startsWith("calls"))
      const bytes = logs.reduce((sum, name) => sum + machine.disk.statSync(`${folder}/${name}`).size, 0)
      expect(bytes).toBeLessThan(auditFileBytes + 3 * line.length)
      expect((yield* consent.events).slice(0, 3)).toEqual(["join", "grant screen", "grant control"])
    }),
  )

  it.scoped("takes nothing from a revoke that changes nothing", () =>
    Effect.gen(function* () {
      const { consent } = yield* joined()
      yield* consent.revoke("screen")
      expect(yield* consent.events).toEqual(["join"])
    }),
  )
})
