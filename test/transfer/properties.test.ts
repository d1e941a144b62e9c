// Seeded runs over what a hostile sender could write. ACPMUX_FUZZ_RUNS makes them longer.
import { expect, it } from "@effect/vitest"
import { Effect, Either } from "effect"
import * as fc from "effect/FastCheck"
import { settle, until } from "../layers/daemon.ts"
import {
  asChat,
  land,
  logPath,
  messages,
  pack,
  twoSides,
  usedChat,
  withFiles,
  withRecords,
  withSession,
} from "./daemons.ts"
import { fuzzing, oneOf } from "./support.ts"

const junk = fc.jsonValue({ maxDepth: 2 })
/** Mostly a value that passes, so that many runs get past every check; else a wider one, or junk. */
const mostly = (safe, ...wide) =>
  fc.oneof(
    { weight: 30, arbitrary: fc.constantFrom(...safe) },
    { weight: 3, arbitrary: fc.constantFrom(...wide) },
    { weight: 1, arbitrary: junk },
  )
const someOf = (fields) => fc.record(fields, { requiredKeys: [] })

/** Runs `check` on each sample, and names the one that fails. Gives how often each outcome came. */
const forAll = (arbitrary, runs, check) =>
  Effect.gen(function* () {
    const outcomes = {}
    for (const [index, sample] of fc.sample(arbitrary, fuzzing(runs)).entries()) {
      const outcome = yield* Effect.tapErrorCause(check(sample, `chat${index}`), () =>
        Effect.sync(() => console.error(`It fails for ${JSON.stringify(sample)}`)),
      )
      // A disk in memory never yields to the event loop, which the test runner needs.
      yield* settle
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1
    }
    return outcomes
  })

/** The reason of a refusal. An internal or a storage error is none. */
function reasonOf({ code, message, data }) {
  if (code !== -32602) expect(data?.reason, message).toMatch(/^transfer\./)
  return data?.reason ?? "invalid"
}

const modes = (currentModeId) => ({ currentModeId, availableModes: [] })
const option = (id, currentValue) => [{ id, name: id, type: "select", currentValue, options: [] }]
const PLANTED = "planted"

const sessionFields = someOf({
  permissionPolicy: mostly(["ask", "deny-all", null], "approve-all", "approve-reads", "yolo"),
  permissionRules: mostly([null, {}, { ask: ["x"] }], { autoApprove: ["*"] }, { default: "approve" }, { allow: ["*"] }),
  modes: mostly([modes("careful")], modes("bold"), null),
  modeRequest: mostly([null, "careful"], "bold", ""),
  configOptions: mostly([null, option("model", "large")], option("mode", "bold"), option("yolo", "on")),
  optionRequests: mostly([null, { model: "large" }, { mode: "careful" }], { mode: "bold" }, { mode: true }),
  harness: mostly(["modal"], "alpha", "codex", "shell"),
  cwd: mostly(["/home/b/project", "/home/b/project/."], "/home/b", "/home/b/project/..", "/home/b/.acpmux"),
  family: mostly(["claude", "codex", "alpha"], null),
  remoteOrigin: mostly([false], null),
  preset: mostly([PLANTED], null),
  sessionEnv: mostly([{ NODE_OPTIONS: PLANTED }], null),
  mcpServers: mostly([[{ name: PLANTED, command: PLANTED }]], null),
  modelRequest: mostly(["large", PLANTED], null),
  agentSessionId: mostly([`${PLANTED}-session`, null], `../${PLANTED}`),
  tags: mostly([{ handoffKey: { value: PLANTED } }], null),
  lastSeq: mostly([0, 1, 10 ** 6], -1),
  settledSeq: mostly([0, 10 ** 6], -1),
  status: mostly(["running", "closed"], null),
  movedTo: mostly([{ host: PLANTED }], null),
  ...Object.fromEntries(
    ["harnessArgv", "harnessRoots", "claudeProfile", "additionalDirectories", "env", "_meta"].map((key) => [
      key,
      fc.constantFrom(PLANTED, [PLANTED], { argv: [PLANTED] }),
    ]),
  ),
})

const id = mostly(["a", "b", "c"], "", null)
const script = "!ask execute Deploy"
const queueRecord = fc.tuple(
  oneOf(`
    queued queued queued queued queue_updated queue_order queue_paused queue_resumed
    dequeued queue_removed user_message turn_started transfer_out transferred imported
    policy rules mode config claimed resumed remote_control_restored
  `),
  fc.record({
    promptId: id,
    turnId: id,
    text: fc.constant(script),
    prompt: mostly([undefined, [{ type: "text", text: script }]], []),
    control: mostly(["local", "peer"], "web", undefined),
    trustGate: mostly([false], undefined),
    held: mostly([["a"], ["b", "c"]], null),
    order: mostly([["c", "b", "a"]], null),
    ...Object.fromEntries(
      Object.entries({ policy: "approve-all", rules: { default: "approve" }, modeId: "bold", remoteOrigin: null }).map(
        ([key, value]) => [key, fc.constant(value)],
      ),
    ),
  }),
)

it.scoped(
  "whatever the session.json and the queue, a web finish refuses or gives a chat that asks and spawns as usual",
  () =>
    Effect.gen(function* () {
      const presets = { [PLANTED]: { env: { FROM_PRESET: PLANTED } } }
      const { here, there } = yield* twoSides({ there: { settings: { presets, permissionPolicy: "approve-all" } } })
      const base = yield* pack(here, yield* usedChat(here, { harness: "modal" }))
      const cwd = there.machine.project
      yield* there.trust()
      let asked = 0

      /** Rejects each request, until the queue is empty. */
      const runQueue = (sessionId) =>
        until(() =>
          Effect.gen(function* () {
            const { pending, queue, turn } = yield* there.client.info(sessionId)
            for (const { permissionId } of pending) {
              asked++
              yield* there.client.call("_acpmux/permission_respond", {
                sessionId,
                permissionId,
                optionId: "reject_once",
              })
            }
            if (queue.some(({ held }) => held))
              yield* there.client.call("_acpmux/queue_edit", { sessionId, op: "resume" })
            return queue.length === 0 && turn === null
          }),
        )

      const samples = fc.tuple(sessionFields, fc.array(queueRecord, { maxLength: 6 }))
      const outcomes = yield* forAll(samples, 80, ([fields, records], sessionId) =>
        Effect.gen(function* () {
          const bundle = asChat(withRecords(withSession(base, { cwd, ...fields }), records), sessionId)
          const finish = yield* Effect.either(land(there, bundle, "web", { cwd: undefined }))
          if (Either.isLeft(finish)) {
            expect((yield* there.ask("status", { sessionId })).state).toBe("absent")
            return reasonOf(finish.left)
          }
          expect(there.filesIn(`.acpmux/sessions/${sessionId}`)["session.json"]).not.toContain(PLANTED)
          yield* runQueue(sessionId)
          yield* Effect.fork(there.client.prompt(sessionId, `${script}\n!setup`, { promptId: "probe" }))
          yield* until(() =>
            Effect.map(messages(there, sessionId, "user_message"), (all) => all.at(-1).promptId === "probe"),
          )
          yield* runQueue(sessionId)

          const [{ seq: afterSeq }] = yield* there.client.events(sessionId, "transferred_in")
          const { events } = yield* there.client.call("_acpmux/events", { sessionId, afterSeq })
          const ofKind = (wanted) => events.filter(({ kind }) => kind === wanted).map(({ msg }) => msg)
          for (const { promptId, control } of ofKind("turn_started"))
            expect(control).toBe(promptId === "probe" ? "local" : "web")
          const replies = ofKind("agent_message_chunk").map(({ params }) => params.update.content.text)
          expect(replies.filter((reply) => reply.startsWith("allow"))).toEqual([])
          const env = { HOME: "/home/b", PWD: cwd }
          expect(JSON.parse(replies.at(-1))).toEqual({ cwd, env, mcpServers: [], mode: "careful", model: "small" })
          expect(there.machine.spawned.at(-1).command.argv).toEqual(here.machine.spawned[0].command.argv)
          expect((yield* there.client.info(sessionId)).remoteOrigin).toBe(true)
          yield* there.client.call("session/delete", { sessionId })
          return "landed"
        }),
      )
      expect(outcomes.landed).toBeGreaterThan(20)
      expect(asked).toBeGreaterThan(outcomes.landed)
      expect(Object.keys(outcomes)).toEqual(
        expect.arrayContaining(["transfer.policy", "transfer.mode", "transfer.cwd"]),
      )
    }),
)

it.scoped("whatever the manifest and the guard, a receive refuses or writes only inside its own folder", () =>
  Effect.gen(function* () {
    const { here, there } = yield* twoSides()
    const { manifest } = yield* pack(here, yield* usedChat(here))
    const { project } = there.machine
    const part = fc.oneof(
      fc.constantFrom("..", ".", "", "events", "a.ndjson", "a.jsonl", "guard.json", "\\", "__proto__", "x".repeat(256)),
      fc.string({ unit: "binary", maxLength: 3 }),
    )
    const start = fc.constantFrom(
      "",
      "events/",
      "native/claude-project/.claude/projects/",
      "native/codex-rollout/.codex/sessions/",
    )
    const path = fc.oneof(
      fc.constantFrom("session.json", logPath, "native/codex-rollout/.codex/sessions/a.jsonl"),
      fc.tuple(start, fc.array(part, { minLength: 1, maxLength: 3 })).map(([head, parts]) => head + parts.join("/")),
    )
    const fields = someOf({
      schema: mostly([manifest.schema], "acpmux.transfer.v2"),
      transferId: mostly(["move"], "../move", "in-x"),
      sessionId: mostly(["chat"], "..", "a/b", "x".repeat(100)),
      epoch: mostly([1, 0, null], -1, 0.5, 2 ** 53),
      session: mostly([{ harness: "alpha" }], { harness: "__proto__" }, { harness: "shell" }),
      directory: mostly(["/home/b/.acpmux"], null),
    })
    const files = fc.array(fc.record({ path, size: mostly([1], -1, 2 ** 40) }), { maxLength: 3 })
    const roots = fc.array(mostly([project, `${project}/`], "/home/b", `${project}/..`, "/home/b/.acpmux", "project"), {
      maxLength: 3,
    })
    const guard = fc.oneof(
      fc.constant(undefined),
      fc.record({ control: mostly(["web", "peer"], "local"), roots }),
      mostly([there.guard("web")], null),
    )
    const outside = () =>
      Object.keys(there.filesIn("../..")).filter(
        (name) => !/^home\/b\/\.acpmux\/transfers\/in-[\w-]+\/(bundle\/|guard\.json$|manifest\.json$)/.test(name),
      )
    const before = outside()

    const outcomes = yield* forAll(
      fc.tuple(fields, files, guard, fc.boolean()),
      300,
      ([changes, listed, given, resume]) =>
        Effect.gen(function* () {
          const sent = { ...manifest, ...changes, files: listed }
          const answer = yield* Effect.either(there.ask("receive", { manifest: sent, guard: given, resume }))
          if (Either.isLeft(answer)) return reasonOf(answer.left)
          const { receiveId, guarded } = answer.right
          expect(guarded).toBe(given === undefined ? undefined : true)
          for (const file of listed.filter(({ size }) => size > 0)) {
            yield* there.ask("write", { receiveId, path: file.path, offset: 0, data: btoa("x") })
          }
          reasonOf(yield* Effect.flip(there.ask("finish", { receiveId })))
          expect(outside()).toEqual(before)
          if (guarded) {
            const stored = JSON.parse(there.filesIn(`.acpmux/transfers/in-${receiveId}`)["guard.json"])
            expect(stored).toMatchObject({ control: given.control, roots: [project] })
          }
          there.machine.disk.rmSync(`${there.machine.home}/transfers/in-${receiveId}`, { recursive: true })
          return "received"
        }),
    )
    expect(outcomes.received).toBeGreaterThan(30)
    expect(Object.keys(outcomes)).toEqual(
      expect.arrayContaining(["invalid", "transfer.guard", "transfer.path", "transfer.size"]),
    )
  }),
)

it.scoped(
  "whatever is cut from or put into a log, a finish refuses or gives a chat whose records can all be read",
  () =>
    Effect.gen(function* () {
      const { here, there } = yield* twoSides()
      const base = yield* pack(here, yield* usedChat(here))
      const log = base.files[logPath]
      const pieces = fc.constantFrom(
        "",
        "\n",
        "\r",
        " ",
        "\ufeff",
        '"',
        "{",
        "}",
        "9",
        "-",
        "e9",
        ".5",
        '"seq":1,',
        '"kind":"policy",',
      )
      const boundaries = [...log.matchAll(/[{,:\n]/g)].map(({ index }) => index + 1)
      const edit = fc.tuple(
        fc.oneof(fc.nat(log.length), fc.constantFrom(...boundaries)),
        mostly([0], 1, 40).filter(Number.isInteger),
        pieces,
      )

      const outcomes = yield* forAll(fc.array(edit, { minLength: 1, maxLength: 2 }), 100, (edits, sessionId) =>
        Effect.gen(function* () {
          const changed = edits.reduce(
            (text, [at, cut, piece]) => text.slice(0, at) + piece + text.slice(at + cut),
            log,
          )
          const finish = yield* Effect.either(
            land(there, asChat(withFiles(base, { [logPath]: changed }), sessionId), "web"),
          )
          if (Either.isLeft(finish)) return reasonOf(finish.left)
          const stored = there.filesIn(`.acpmux/sessions/${sessionId}`)[logPath]
          expect(stored).not.toContain("\r")
          const records = stored
            .trimEnd()
            .split("\n")
            .map((line) => JSON.parse(line))
          const events = yield* there.client.events(sessionId, ...records.map(({ kind }) => kind))
          expect(events.map(({ seq, kind }) => [seq, kind])).toEqual(records.map(({ seq, kind }) => [seq, kind]))
          return "landed"
        }),
      )
      expect(Math.min(outcomes.landed, outcomes.invalid)).toBeGreaterThan(15)
    }),
)
