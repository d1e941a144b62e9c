// One round trip of each method, through each interface that serves it.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, ManagedRuntime } from "effect"
import { Acpmux, layer } from "../../dist/client.js"
import { LocalApi, SharedApi } from "../../src/rpc/Api.ts"
import { isRunning } from "../../test/consent/support/desktop.ts"
import { socketClient, streamClient, webClient } from "../../test/support/rawClient.ts"
import { eventually, scratchUser, scripted } from "../../test/support/scratch.ts"
import { commitFiles, sizes, userWithChats } from "../chats.ts"
import { median, requireTimed, runs, timed } from "../support.ts"
import { chatTour } from "../tours/chats.ts"
import { checkpointTour, consentTour, outsideTour, plantOutsideChats } from "../tours/local.ts"
import { transferTour } from "../tours/transfer.ts"

const interfaces = {
  socket: (user) => socketClient(user.socket),
  async WebSocket(user) {
    const peerToken = readFileSync(join(user.acpmuxHome, "run", "peer.token"), "utf8")
    const headers = { authorization: "Bearer bench", "x-acpmux-peer-token": peerToken }
    return webClient((await user.json(["daemon", "status"])).webUrl, { headers })
  },
  acp(user) {
    const child = user.spawn(["acp"])
    return { ...streamClient(child.stdout, child.stdin), close: () => child.stdin.end() }
  },
  "typed client"(user) {
    const runtime = ManagedRuntime.make(layer(user.env))
    const call = (method, params) => runtime.runPromise(Effect.flatMap(Acpmux, (acpmux) => acpmux.call(method, params)))
    return { call, close: () => runtime.dispose() }
  },
}

const everyInterface = Object.keys(interfaces)
const localInterfaces = everyInterface.filter((name) => name !== "WebSocket")
const shutdown = "_acpmux/shutdown"

const interfacesOf = (method) =>
  SharedApi.requests.has(method) && method !== shutdown ? everyInterface : localInterfaces

const harnesses = { alpha: scripted("alpha", "--modes", "ask"), beta: scripted("beta") }

/** The times of each method through each interface, under the key "METHOD INTERFACE". */
async function measure(size) {
  const times = new Map()
  const user = await userWithChats(size, { harnesses, websocket: { token: "bench" } })
  const other = scratchUser({ config: { harnesses } })

  /** A tour calls methods in an order in which each has real work to do. `time` is a call that is measured. */
  async function take(tour, name, rounds = runs) {
    const client = await interfaces[name](user)
    // The start of `acpmux acp` is no part of a round trip.
    await client.call("_acpmux/status", {})
    async function time(method, params) {
      let result
      const elapsed = await timed(async () => (result = await client.call(method, params)))
      times.set(`${method} ${name}`, [...(times.get(`${method} ${name}`) ?? []), elapsed])
      client.received?.splice(0)
      return result
    }
    for (let round = 0; round < rounds; round++) await tour({ time, call: client.call, user, other })
    await client.close()
  }

  try {
    for (const name of everyInterface) await take(chatTour, name)

    commitFiles(user, size)
    await other.ok(["trust"])
    for (const tour of [checkpointTour, outsideTour(plantOutsideChats(user, size)), transferTour, consentTour]) {
      for (const name of localInterfaces) await take(tour, name)
    }

    for (const name of localInterfaces) {
      for (let round = 0; round < Math.min(runs, 3); round++) {
        await user.ok(["ls"])
        const pid = await user.daemonPid()
        await take(({ time }) => time(shutdown, {}), name, 1)
        await eventually(() => !isRunning(pid))
      }
    }
    return times
  } finally {
    await Promise.all([user.dispose(), other.dispose()])
  }
}

export const header = ["Method (ms: usual / 10x)", ...everyInterface]

export async function run() {
  const methods = [...LocalApi.requests.keys()]
  const wanted = methods.flatMap((method) => interfacesOf(method).map((name) => `${method} ${name}`))
  const results = []
  for (const size of sizes) {
    const times = await measure(size)
    requireTimed(wanted, times.keys())
    results.push(times)
  }

  const figure = (value) => value.toFixed(value < 10 ? 1 : 0)
  const cell = (key) => (wanted.includes(key) ? results.map((times) => figure(median(times.get(key)))).join(" / ") : "")
  for (const method of methods) {
    console.log(`| \`${method}\` | ${everyInterface.map((name) => cell(`${method} ${name}`)).join(" | ")} |`)
  }
}
