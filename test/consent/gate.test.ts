// The helper between its two sockets, with the deadlines on TestClock.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, FastCheck, Fiber, Option, TestClock } from "effect"
import { limits } from "../../src/domain/limits.ts"
import { maxOpenRequests } from "../../src/domain/helperProtocol.ts"
import { connectedRig, helperRig } from "./support/helperRig.ts"
import { both, fuzzRuns, inventory, nothing, screenOnly, unjoined } from "./support/wire.ts"

const consent = { method: "machine/consent" }
const call = (name, args = {}) => ({ method: "tools/call", name, arguments: args })
const ran = (name) => ({ id: 1, ok: true, result: { ran: name } })
const refusal = (surface) => ({
  id: 1,
  ok: false,
  code: "consent_required",
  surface,
  error: `consent_required: ${surface} is not allowed here`,
})

describe("asking the host", () => {
  it.scoped("advertises the gate, and lists tools with no host at all", () =>
    Effect.gen(function* () {
      const bridge = yield* (yield* helperRig).connectBridge
      expect(bridge.greeting).toStrictEqual({ ok: true, protocol: 1, capabilities: ["machine-consent-gate-v1"] })
      bridge.send({ id: "a", method: "tools/list" })
      expect(yield* bridge.next).toStrictEqual({ id: "a", ok: true, result: inventory })
    }),
  )

  it.scoped("grants nothing without a host, and says why", () =>
    Effect.gen(function* () {
      const { connectBridge, driver } = yield* helperRig
      const bridge = yield* connectBridge
      bridge.send({ id: 1, ...consent })
      expect(yield* bridge.next).toStrictEqual({ id: 1, ok: true, result: nothing })
      bridge.send({ id: 1, ...call("screenshot") })
      expect(yield* bridge.next).toStrictEqual({
        ...refusal("screen"),
        reason: "host_unverified",
        error: "consent_required (host_unverified): no verified host",
      })
      expect(driver.ran).toEqual([])
    }),
  )

  it.scoped("waits 1.5 s for a silent host, and takes no late answer for the next question", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* connectedRig
      bridge.send({ id: 1, ...call("click") })
      const first = yield* host.question
      const reply = yield* Effect.fork(bridge.next)
      yield* TestClock.adjust(1499)
      expect(Option.isNone(yield* Fiber.poll(reply))).toBe(true)
      yield* TestClock.adjust(1)
      expect(yield* Fiber.join(reply)).toStrictEqual(refusal("screen"))

      bridge.send({ id: 1, ...call("click") })
      const second = yield* host.question
      host.reply(first.id, both)
      host.reply(String(second.id), both)
      host.reply(second.id, screenOnly)
      expect(yield* bridge.next).toStrictEqual(refusal("control"))
      expect(driver.ran).toEqual([])
    }),
  )

  it.scoped.each([
    { ok: false, result: both },
    { ok: "true", result: both },
    { result: both },
    { ok: true },
    { ok: true, result: { error: { code: -32601 } } },
    { ok: true, result: { consentRequired: false } },
  ])("fails closed on the answer %j", (answer) =>
    Effect.gen(function* () {
      const { bridge, host } = yield* connectedRig
      bridge.send({ id: 1, ...consent })
      host.send({ type: "machine_consent", id: (yield* host.question).id, ...answer })
      expect(yield* bridge.next).toStrictEqual({ id: 1, ok: true, result: nothing })
    }),
  )

  it.scoped("asks the same question whatever the request holds", () =>
    Effect.gen(function* () {
      const { bridge, host } = yield* connectedRig
      bridge.send({ id: 9, ...consent, home: "/other", ACPMUX_HOME: "/other", socket: "/other/s", ...both })
      expect(yield* host.next).toStrictEqual({ type: "machine_consent", id: 1 })
    }),
  )

  it.scoped("counts a reply only on the connection that was asked", () =>
    Effect.gen(function* () {
      const { bridge, host: old, connectHost, driver } = yield* connectedRig
      bridge.send({ id: 1, ...call("click") })
      const asked = yield* old.question
      const newer = yield* connectHost
      newer.reply(asked.id, both)
      expect(yield* bridge.next).toStrictEqual(refusal("screen"))

      bridge.send({ id: 1, ...call("click") })
      const { id } = yield* newer.question
      old.reply(id, both)
      newer.reply(id, screenOnly)
      expect(yield* bridge.next).toStrictEqual(refusal("control"))
      expect(driver.ran).toEqual([])
    }),
  )

  it.scoped.each(["leaves", "sends a line that is no object"])("fails at once when the host %s", (how) =>
    Effect.gen(function* () {
      const { bridge, host } = yield* connectedRig
      bridge.send({ id: 1, ...call("click") })
      yield* host.question
      if (how === "leaves") host.hangUp()
      else host.write("[]\n")
      expect(yield* bridge.next).toMatchObject({ code: "consent_required", reason: "host_unverified" })
    }),
  )
})

describe("the gate", () => {
  it.scoped("follows the host through refuse, grant and revoke on one connection, and caches nothing", () =>
    Effect.gen(function* () {
      const { ask, driver } = yield* connectedRig
      const elsewhere = { home: "/other", ACPMUX_HOME: "/other" }
      for (const [status, looking, clicking] of [
        [nothing, refusal("screen"), refusal("screen")],
        [screenOnly, ran("screenshot"), refusal("control")],
        [both, ran("screenshot"), ran("click")],
        [nothing, refusal("screen"), refusal("screen")],
        [unjoined, ran("screenshot"), ran("click")],
      ]) {
        expect(yield* ask({ ...consent, ...elsewhere }, status)).toStrictEqual({ id: 1, ok: true, result: status })
        expect(yield* ask({ ...call("screenshot"), ...elsewhere }, status)).toStrictEqual(looking)
        expect(yield* ask({ ...call("click"), ...elsewhere }, status)).toStrictEqual(clicking)
      }
      expect(driver.ran).toEqual(["screenshot", "screenshot", "click", "screenshot", "click"])
    }),
  )

  it.scoped("refuses, runs nothing and reports it when a revoke follows the preflight", () =>
    Effect.gen(function* () {
      const { ask, host, driver } = yield* connectedRig
      expect((yield* ask(consent, both)).result).toStrictEqual(both)
      expect(yield* ask(call("click", { text: "secret" }), screenOnly)).toStrictEqual(refusal("control"))
      expect(yield* host.next).toStrictEqual({
        type: "consent_refused",
        surface: "control",
        tool: "click",
        caller: "pid 42",
      })
      expect(driver.ran).toEqual([])
    }),
  )

  it.scoped("needs control for an unlisted tool, and for a screenshot that writes a file", () =>
    Effect.gen(function* () {
      const { ask, driver } = yield* connectedRig
      expect(yield* ask(call("other"), screenOnly)).toStrictEqual(refusal("control"))
      expect(yield* ask(call("screenshot", { screenshot_out_file: "a" }), screenOnly)).toStrictEqual(refusal("control"))
      expect(driver.ran).toEqual([])
    }),
  )

  it.scoped("runs nothing when a revoke overtakes the answer", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* connectedRig
      bridge.send({ id: 1, ...call("click") })
      const { id } = yield* host.question
      host.send({ type: "consent_withdrawn", surface: "control" })
      host.reply(id, both)
      expect(yield* bridge.next).toStrictEqual(refusal("control"))
      expect(driver.ran).toEqual([])
    }),
  )
})

describe("a running tool", () => {
  const running = Effect.fnUntraced(function* (name) {
    const rig = yield* connectedRig
    rig.driver.holds = true
    rig.bridge.send({ id: 1, ...call(name) })
    yield* rig.host.answer(both)
    return { ...rig, finish: yield* rig.driver.started.take }
  })
  const stopped = (surface) => ({
    ok: false,
    code: "consent_required",
    surface,
    error: expect.stringContaining("stopped"),
  })

  it.scoped.each(["screen", "control"])("is stopped when %s is withdrawn, and its result dropped", (surface) =>
    Effect.gen(function* () {
      const { bridge, host, driver, finish } = yield* running("click")
      host.send({ type: "consent_withdrawn", surface })
      expect(yield* bridge.next).toMatchObject(stopped(surface))
      expect(driver.halts).toContain(surface)
      expect(yield* host.next).toMatchObject({ type: "tool_ended", stopped: true })
      finish()
      bridge.send({ id: 2, method: "tools/list" })
      expect((yield* bridge.next).id).toBe(2)
    }),
  )

  it.scoped("that only looks outlives the control grant, but not the screen grant", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* running("screenshot")
      host.send({ type: "consent_withdrawn", surface: "control" }, { type: "consent_withdrawn", surface: "screen" })
      expect(yield* bridge.next).toMatchObject(stopped("screen"))
      expect(driver.halts.at(-1)).toBe("screen")
    }),
  )

  it.scoped("goes on while the host keeps answering, and is stopped when it falls silent", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* running("click")
      yield* TestClock.adjust(250)
      yield* host.answer(both)
      bridge.send({ id: 2, method: "tools/list" })
      expect([(yield* bridge.next).id, driver.halts]).toEqual([2, []])
      yield* TestClock.adjust(250 + 1500)
      expect(yield* bridge.next).toMatchObject(stopped("screen"))
      expect(driver.halts).toEqual(["control"])
    }),
  )

  it.scoped("that only looks is cancelled without ending the driver", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* running("screenshot")
      bridge.send({ method: "cancel", target: 1 })
      expect(yield* host.next).toMatchObject({ type: "tool_ended", stopped: true })
      expect([driver.cancels, driver.halts]).toEqual([1, []])
    }),
  )

  it.scoped("is stopped when the host goes", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* running("click")
      host.hangUp()
      expect(yield* bridge.next).toMatchObject(stopped("screen"))
      expect(driver.halts).toContain("screen")
    }),
  )

  it.scoped.each(["cancels", "goes"])("is stopped when its bridge %s", (how) =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* running("click")
      if (how === "cancels") bridge.send({ method: "cancel", target: 1 })
      else bridge.hangUp()
      expect(yield* host.next).toMatchObject({ type: "tool_ended", stopped: true })
      expect(driver.halts).toEqual(["control"])
    }),
  )
})

describe("bad requests", () => {
  it.scoped("each get an error, and the connection goes on", () =>
    Effect.gen(function* () {
      const { bridge, ask } = yield* connectedRig
      for (const line of ["nonsense", "[]", "7", `${"[".repeat(600)}${"]".repeat(600)}`]) {
        bridge.write(`${line}\n`)
        expect(yield* bridge.next).toStrictEqual({ ok: false, error: "invalid request" })
      }
      for (const request of [{ method: "call" }, { method: "tools/call" }, call("click", [])]) {
        bridge.send({ id: 3, ...request })
        expect(yield* bridge.next).toStrictEqual({ id: 3, ok: false, error: expect.any(String) })
      }
      expect(yield* ask(call("click"), both)).toStrictEqual(ran("click"))
    }),
  )

  it.scoped("a message is taken at the size limit and refused one byte past it", () =>
    Effect.gen(function* () {
      const { bridge } = yield* connectedRig
      const ofSize = (bytes) => `${'{"id":1,"method":"tools/list","pad":"'.padEnd(bytes - 2, "x")}"}\n`
      bridge.write(ofSize(limits.messageBytes + 1))
      expect((yield* bridge.next).error).toContain("15 MiB")
      bridge.write(ofSize(limits.messageBytes))
      expect((yield* bridge.next).ok).toBe(true)
    }),
  )

  it.scoped("the request past the limit of open ones is refused by name", () =>
    Effect.gen(function* () {
      const { bridge } = yield* connectedRig
      for (let id = 0; id <= maxOpenRequests; id++) bridge.send({ id, ...consent })
      expect(yield* bridge.next).toMatchObject({ id: maxOpenRequests, error: expect.stringContaining("at most 64") })
    }),
  )

  const { anything, constantFrom, jsonValue, oneof, record, uint8Array } = FastCheck
  const field = (...likely) => oneof(constantFrom(...likely), jsonValue({ maxDepth: 2 }))
  const asLine = (value) => `${JSON.stringify(value)}\n`
  const request = record(
    {
      id: field(1, "a"),
      method: oneof(
        { weight: 4, arbitrary: constantFrom("tools/call", "machine/consent", "cancel", "machine/refused") },
        anything(),
      ),
      name: field("click", "screenshot", "__proto__"),
      arguments: field({}, { screenshot_out_file: "a" }),
      surface: field("screen"),
      target: field(1),
      caller: field("x".repeat(500)),
      type: field("machine_consent"),
      result: field(both),
    },
    { requiredKeys: [] },
  )
  const line = oneof(
    { weight: 4, arbitrary: request.map(asLine) },
    request.map((value) => `${asLine(value).slice(0, -3)}\n`),
    uint8Array().map((bytes) => Buffer.concat([bytes, Buffer.from("\n")])),
  )

  it.scoped("no line from a bridge runs a tool without consent, or ends the helper", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* connectedRig
      yield* Effect.forkScoped(Effect.forever(host.answer(nothing)))
      for (const [index, bytes] of FastCheck.sample(line, { seed: 4, numRuns: 5 * fuzzRuns }).entries()) {
        bridge.write(bytes)
        bridge.send({ id: `probe ${index}`, ...consent })
        expect((yield* bridge.find(({ id }) => id === `probe ${index}`)).result).toStrictEqual(nothing)
      }
      bridge.finish()
      expect(Exit.isSuccess(yield* bridge.served.await)).toBe(true)
      expect(driver.ran).toEqual([])
    }),
  )

  it.scoped("no answer from a host runs a tool unless it is exactly a grant", () =>
    Effect.gen(function* () {
      const { bridge, host, driver } = yield* connectedRig
      const grant = oneof({ weight: 3, arbitrary: constantFrom("granted") }, field("none", "GRANTED"))
      const result = record({ consentRequired: field(true, false), consent: record({ screen: grant, control: grant }) })
      let allowed = 0
      for (const answer of FastCheck.sample(record({ ok: field(true), result }), { seed: 4, numRuns: 5 * fuzzRuns })) {
        const { consentRequired, consent: grants } = answer.result
        const accepted = consentRequired === false ? ["granted", "none"] : consentRequired === true ? ["granted"] : []
        if (answer.ok === true && Object.values(grants).every((value) => accepted.includes(value))) allowed++
        bridge.send({ id: 1, ...call("click") })
        host.send({ type: "machine_consent", id: (yield* host.question).id, ...answer })
        yield* bridge.next
        expect(driver.ran.length, JSON.stringify(answer)).toBe(allowed)
      }
      expect(allowed).toBeGreaterThan(0)
    }),
  )
})
