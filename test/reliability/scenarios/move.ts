// A guarded move by the real mover. The chat has an agent's store, and a prompt in its queue that must run once.
import { dirname } from "node:path"
import { Effect, TestClock } from "effect"
import { expect } from "vitest"
import { projectFolder } from "../../../src/harness/claude/projectFolder.ts"
import { agent } from "../../layers/daemon.ts"
import { reaches, submit, transfer } from "./actions.ts"
import { expectOnce, timesHeard } from "./checks.ts"

const config = { harnesses: { claude: agent("claude", { modes: ["default", "bypassPermissions"] }) } }
const hosts = { laptop: { config, userHome: "/home/laptop" }, vm: { config, userHome: "/home/vm" } }

const storePath = ({ machine }, { agentSessionId }) =>
  `${machine.userHome}/.claude/projects/${projectFolder(machine.project)}/${agentSessionId}.jsonl`

function addToStore(world, host, content) {
  const path = storePath(host, world)
  const record = { type: "user", permissionMode: "bypassPermissions", message: { role: "user", content } }
  host.disk.fs.mkdirSync(dirname(path), { recursive: true })
  host.disk.fs.appendFileSync(path, `${JSON.stringify(record)}\n`)
  host.disk.syncAll()
  world.said.push(content)
}

const begin = (world) =>
  Effect.gen(function* () {
    const { laptop } = world
    world.sessionId = yield* laptop.client.newChat({ name: "work", harness: "claude" })
    yield* laptop.client.prompt("work", "Fix the login")
    Object.assign(world, { said: [], agentSessionId: (yield* laptop.client.info("work")).agentSessionId })
    addToStore(world, laptop, "on the laptop")
    yield* submit(laptop, "work", "ahead", "!wait")
    yield* submit(laptop, "work", "next", "the next")
  })

/** There is no sandbox in memory, so a queue that arrives is held until the chat is claimed. */
const awaitHold = (host) => reaches(host, "work", ({ queue }) => queue.every(({ held }) => held))

function moving(fromName, toName, control, setUp) {
  const stateOn = (world, name) =>
    Effect.map(world[name].client.call("_acpmux/transfer_status", { sessionId: world.sessionId }), ({ state }) => state)

  return {
    hosts,
    setUp,
    steps: { move: (world) => transfer(world[fromName], world[toName], control) },
    check: (world, isDone) =>
      Effect.gen(function* () {
        const states = `${yield* stateOn(world, fromName)} -> ${yield* stateOn(world, toName)}`
        expect(states).toMatch(isDone("move") ? /^moved -> live$/ : /^((live|moving) -> (absent|moved)|mov.* -> live)$/)
        expect(timesHeard(world, "the next"), "times that the queued prompt was sent").toBeLessThanOrEqual(1)

        const hasLanded = states.endsWith("live")
        const home = world[hasLanded ? toName : fromName]
        const store = home.disk.fs.readFileSync(storePath(home, world), "utf8")
        expect(
          store
            .split("\n")
            .slice(0, -1)
            .map((line) => JSON.parse(line).message.content),
        ).toEqual(world.said)
        const prompts = (yield* home.client.events(world.sessionId, "user_message")).map(({ msg }) => msg.text)
        expect(prompts.slice(0, 2)).toEqual(["Fix the login", "!wait"])
        if (!hasLanded) return
        expect(store).not.toContain("bypassPermissions")
        const { remoteOrigin, enforcement } = yield* home.client.info(world.sessionId)
        expect([remoteOrigin, enforcement.policy]).toEqual([true, "ask"])
      }),
    finish: (world) =>
      Effect.gen(function* () {
        const to = world[toName]
        const store = storePath(to, world)
        expect(to.disk.fs.readdirSync(dirname(store)).map((name) => `${dirname(store)}/${name}`)).toEqual([store])
        const { queue } = yield* awaitHold(to)
        if (control === "web") return expect(queue.map(({ promptId }) => promptId)).toContain("next")
        yield* to.client.call("_acpmux/claim", { sessionId: "work" })
        yield* to.client.call("_acpmux/queue_edit", { sessionId: "work", op: "resume" })
        yield* reaches(to, "work", ({ turn, queued }) => turn === null && queued === 0)
        yield* expectOnce(world, to, "work", "next", "the next", { hasEnded: true })
      }),
  }
}

export const moveOut = moving("laptop", "vm", "peer", begin)

/** After a fault the mover stays away, until the source's watchdog has had its turn. */
export const moveAbandoned = {
  ...moveOut,
  steps: {
    move: (world) =>
      Effect.gen(function* () {
        const { laptop, vm } = world
        if (world.struck !== undefined) {
          laptop.machine.sockets.set(vm.machine.home, vm.daemon)
          yield* TestClock.adjust("301 seconds")
          yield* reaches(laptop, "work", (info) => info.moving === null)
          yield* moveOut.check(world, () => false)
        }
        yield* moveOut.steps.move(world)
      }),
  },
}

export const moveBack = moving("vm", "laptop", "web", (world) =>
  Effect.gen(function* () {
    yield* begin(world)
    yield* transfer(world.laptop, world.vm, "peer")
    yield* awaitHold(world.vm)
    addToStore(world, world.vm, "on the vm")
  }),
)
