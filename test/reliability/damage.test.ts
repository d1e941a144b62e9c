import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { fuzzRuns, seeded } from "../brief/support/random.ts"
import { setUp } from "../layers/daemon.ts"
import { transfer } from "./scenarios/actions.ts"

/** The chats `fix` and `fixture`, a handoff of `fixture`, and a daemon that has stopped. */
const stoppedHome = Effect.gen(function* () {
  const { machine, daemon, client, restart } = yield* setUp()
  const id = yield* client.newChat({ name: "fix" })
  yield* client.newChat({ name: "fixture" })
  for (const name of ["fix", "fixture"]) yield* client.prompt(name, `héllo ${name}`)
  const prepare = { sessionId: "fixture", harness: "beta", handoffKey: "key" }
  const { handoffId } = yield* client.call("_acpmux/handoff_prepare", prepare)
  yield* client.call("acp.trust.set", { cwd: machine.project, level: "trusted" })
  const events = yield* client.events(id)
  yield* daemon.stop
  const folder = `${machine.home}/sessions/${id}`
  const paths = {
    folder,
    session: `${folder}/session.json`,
    log: `${folder}/events/000001.ndjson`,
    handoff: `${machine.home}/handoffs/${handoffId}.json`,
    trust: `${machine.home}/trust.json`,
    names: `${machine.home}/index/names.json`,
  }
  const rewrite = (path, change) => machine.disk.writeFileSync(path, change(machine.disk.readFileSync(path)))
  return { disk: machine.disk, id, handoffId, events, paths, rewrite, restart }
})

const damageOf = (client) => Effect.map(client.call("_acpmux/damage", {}), ({ damaged }) => damaged)
const insertLine = (line) => (bytes) => bytes.toString().replace("\n", `\n${line}\n`)

const spoilers = {
  "is empty": () => "",
  "is cut short": (bytes) => bytes.subarray(0, bytes.length >> 1),
  "is zeroed": (bytes) => Buffer.alloc(bytes.length),
  "holds other JSON": () => "[1]",
  "nests without end": () => "[".repeat(100_000),
  "is from a newer acpmux": (bytes) => bytes.toString().replace('.v1"', '.v2"'),
}

describe.each(["session", "handoff", "trust"])("a %s file", (kind) => {
  for (const [how, spoil] of Object.entries(spoilers)) {
    it.scoped(`that ${how} is named and left as it is, stops no other chat, and can be mended`, () =>
      Effect.gen(function* () {
        const { disk, paths, rewrite, restart } = yield* stoppedHome
        const path = paths[kind]
        const whole = disk.readFileSync(path)
        rewrite(path, spoil)
        const spoiled = disk.readFileSync(path)

        const { client } = yield* restart
        expect(yield* client.say("fixture", "!recall")).toBe('["héllo fixture"]')
        yield* client.newChat()
        expect((yield* damageOf(client)).map(({ problem }) => problem)).toEqual([expect.stringContaining(path)])
        expect(disk.readFileSync(path)).toEqual(spoiled)

        disk.writeFileSync(path, whole)
        expect(yield* damageOf(client)).toEqual([])
        expect(yield* client.say("fix", "!recall")).toBe('["héllo fix"]')
      }),
    )
  }
})

describe("a damaged chat", () => {
  for (const isNameKnown of [true, false]) {
    it.scoped(`is not taken for one with a longer name, if its name is ${isNameKnown ? "known" : "lost too"}`, () =>
      Effect.gen(function* () {
        const { disk, paths, rewrite, restart } = yield* stoppedHome
        rewrite(paths.session, () => "")
        disk.rmSync(`${paths.folder}/../../handoffs`, { recursive: true })
        if (!isNameKnown) rewrite(paths.names, () => "")
        const { client } = yield* restart
        yield* client.call("session/delete", { sessionId: "fixture-beta" })
        const { data } = yield* client.refusal("session/delete", { sessionId: "fix" })
        expect(data.reason).toBe("storage.damaged")
        expect((yield* client.info("fixture")).name).toBe("fixture")
      }),
    )
  }

  it.scoped("is forgotten once its folder is moved away", () =>
    Effect.gen(function* () {
      const { disk, paths, rewrite, restart } = yield* stoppedHome
      rewrite(paths.session, () => "")
      const { client } = yield* restart
      expect((yield* client.call("_acpmux/sessions", {})).unreadable).toBe(1)
      disk.renameSync(paths.folder, "/elsewhere")
      expect(yield* damageOf(client)).toEqual([])
      yield* client.newChat({ name: "fix" })
    }),
  )
})

it.scoped("finds a chat that was renamed by hand under its new name only", () =>
  Effect.gen(function* () {
    const { id, paths, rewrite, restart } = yield* stoppedHome
    rewrite(paths.session, (bytes) => bytes.toString().replace('"name":"fix"', '"name":"other"'))
    const { client } = yield* restart
    expect((yield* client.refusal("_acpmux/info", { sessionId: "fix" })).data.reason).toBe("ambiguous_session")
    expect((yield* client.info("other")).sessionId).toBe(id)
  }),
)

describe("a log", () => {
  for (const [how, spoil, kept] of [
    ["with a torn last line", (bytes) => `${bytes}{"seq":99,"at":0,"di`, '{"seq":99,"at":0,"di'],
    ["that ends in zeros", (bytes) => `${bytes}\0\0\0\0`, "\0\0\0\0"],
    ["with a bad line in the middle", insertLine("not a record"), "not a record"],
    ["with a bad line of megabytes", insertLine("é".repeat(1_500_000)), "é".repeat(1_500_000)],
  ]) {
    it.scoped(`${how} loses no record, and the rest is kept and named until the person removes it`, () =>
      Effect.gen(function* () {
        const { disk, events, paths, rewrite, restart } = yield* stoppedHome
        rewrite(paths.log, spoil)
        const first = yield* restart
        expect(yield* first.client.say("fix", "!recall")).toBe('["héllo fix"]')

        const { client } = yield* first.restart
        const [damage, ...more] = yield* damageOf(client)
        expect(more).toEqual([])
        expect(disk.readFileSync(damage.path, "utf8") === kept).toBe(true)
        expect((yield* client.events("fix")).slice(0, events.length)).toEqual(events)
        disk.rmSync(damage.path)
        expect(yield* damageOf(client)).toEqual([])
      }),
    )
  }

  for (const [how, save] of Object.entries({
    CRLF: (bytes) => bytes.toString().replaceAll("\n", "\r\n"),
    "a byte order mark": (bytes) => `\uFEFF${bytes}`,
    "blank lines": (bytes) => `${bytes.toString().replaceAll("\n", "\n\n")}  `,
  })) {
    it.scoped(`and a session file that an editor saved with ${how} read like clean ones`, () =>
      Effect.gen(function* () {
        const { events, paths, rewrite, restart } = yield* stoppedHome
        for (const path of [paths.log, paths.session]) rewrite(path, save)
        const { client } = yield* restart
        expect(yield* client.say("fix", "!recall")).toBe('["héllo fix"]')
        expect((yield* client.events("fix")).slice(0, events.length)).toEqual(events)
        expect(yield* damageOf(client)).toEqual([])
      }),
    )
  }

  it.scoped("with a bad line can move once that line has been set aside", () =>
    Effect.gen(function* () {
      const { paths, rewrite, restart } = yield* stoppedHome
      rewrite(paths.log, (bytes) => bytes.fill(0, 10, 20))
      const [here, there] = [yield* restart, yield* setUp({ userHome: "/home/vm" })]
      expect((yield* Effect.flip(transfer(here, there, "peer", "fix"))).message).toContain("unreadable")
      expect(yield* damageOf(here.client)).toHaveLength(1)
      yield* transfer(here, there, "peer", "fix")
      expect((yield* there.client.info("fix")).lastPrompt).toBe("héllo fix")
    }),
  )

  it.scoped("that has lost records is still named after the chat has gone on", () =>
    Effect.gen(function* () {
      const { paths, rewrite, restart } = yield* stoppedHome
      rewrite(paths.log, (bytes) => bytes.subarray(0, bytes.indexOf("\n") + 1))
      const first = yield* restart
      yield* first.client.prompt("fix", "!chunks 50 100")
      const { client } = yield* first.restart
      expect(yield* damageOf(client)).toMatchObject([{ problem: expect.stringContaining("records are missing") }])
    }),
  )

  it.scoped(
    "with any few bytes overwritten keeps every other record, and its chat goes on",
    () =>
      Effect.gen(function* () {
        const home = yield* stoppedHome
        const { disk, events, paths } = home
        const [log, session] = [paths.log, paths.session].map((path) => disk.readFileSync(path))
        let { restart } = home
        for (let run = 0; run < fuzzRuns(2000) / 50; run++) {
          const { below, pick } = seeded(run)
          const start = below(log.length)
          const end = Math.min(log.length, start + 1 + below(40))
          disk.writeFileSync(paths.log, Buffer.from(log).fill(pick([0, 0xff, '"', "\n", "{", "9"]), start, end))
          disk.writeFileSync(paths.session, session)
          const lineAt = (position) => log.subarray(0, position).toString().split("\n").length
          const untouched = events.filter(({ seq }) => seq < lineAt(start) || seq > lineAt(end))

          const next = yield* restart
          yield* next.client.prompt("fix", "!say again")
          const found = yield* next.client.events("fix")
          expect(found, `run ${run}`).toEqual(expect.arrayContaining(untouched))
          expect(found.at(-1), `run ${run}`).toMatchObject({ kind: "turn_result", msg: { status: "completed" } })
          yield* next.daemon.stop
          restart = next.restart
        }
      }),
    fuzzRuns(2000) * 30,
  )
})
