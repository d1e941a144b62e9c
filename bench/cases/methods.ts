// One round trip of each method that every interface serves. The local-only ones are in their features' cases.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, ManagedRuntime } from "effect"
import { Acpmux, layer } from "../../dist/client.js"
import { SharedApi } from "../../src/rpc/Api.ts"
import { socketClient, streamClient, webClient } from "../../test/support/rawClient.ts"
import { scripted } from "../../test/support/scratch.ts"
import { sizes, userWithChats } from "../chats.ts"
import { median, timed } from "../support.ts"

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

const main = { sessionId: "main" }
let keys = 0

/** Calls every method, in an order in which each has real work to do. `time` is a call that is measured. */
async function tour(time, call, cwd) {
  for (const method of [
    "initialize",
    "session/list",
    "_acpmux/status",
    "_acpmux/harnesses",
    "_acpmux/damage",
    "_acpmux/sessions",
  ]) {
    await time(method, {})
  }
  await time("_acpmux/watch", { enabled: false })
  await time("acp.trust.get", { cwd })
  await time("acp.trust.set", { cwd, level: "trusted" })
  for (const method of [
    "_acpmux/info",
    "_acpmux/events",
    "_acpmux/attach",
    "session/load",
    "session/resume",
    "_acpmux/detach",
  ]) {
    await time(method, main)
  }

  const request = { ...main, harness: "beta", handoffKey: `key-${keys++}` }
  const { handoffId, target } = await time("_acpmux/handoff_prepare", request)
  await time("_acpmux/handoff_get", { handoffId })
  await time("_acpmux/handoff_draft", { handoffId, revision: 1, draftKey: "a", capsule: { text: "Go on" } })
  await time("_acpmux/handoff_start", { handoffId, revision: 2, checkpoint: { ref: "HEAD", attest: true } })
  await time("session/delete", { sessionId: target.sessionId })
  const unwanted = await call("_acpmux/handoff_prepare", { ...request, handoffKey: `key-${keys++}` })
  await time("_acpmux/handoff_discard", { handoffId: unwanted.handoffId })
  await call("session/delete", { sessionId: unwanted.target.sessionId })

  const { sessionId } = await time("session/new", { cwd, harness: "alpha" })
  const chat = (more) => ({ sessionId, ...more })
  await time("session/prompt", chat({ text: "hello" }))
  await time("session/set_mode", chat({ modeId: "ask" }))
  await time("session/set_config_option", chat({ configId: "model", value: "large" }))
  await time("_acpmux/rename", chat({ newName: "renamed" }))
  await time("_acpmux/tag", chat({ set: { a: "b" } }))
  await time("_acpmux/set_policy", chat({ policy: "ask" }))
  await time("_acpmux/set_rules", chat({ rules: { autoDeny: ["rm"] } }))
  await time("_acpmux/draft_set", chat({ text: "half" }))
  await time("_acpmux/draft_get", chat())

  const prompts = ["!ask edit Write\n!wait", "queued"].map((text) =>
    call("session/prompt", chat({ text, _meta: { acpmux: { promptId: text } } })),
  )
  let info
  do info = await call("_acpmux/info", chat())
  while (info.queued === 0 || info.pending.length === 0)
  await time("_acpmux/queue_edit", chat({ promptId: "queued", op: "update", text: "edited" }))
  await time("_acpmux/queue_remove", chat({ promptId: "queued" }))
  await time("_acpmux/permission_respond", chat({ permissionId: info.pending[0].permissionId, optionId: "allow_once" }))
  await time("session/cancel", chat())
  await Promise.all(prompts)
  await time("session/close", chat())
  await time("_acpmux/kill", chat({ purge: true }))
}

export const header = ["Method (ms: usual / 10x)", ...Object.keys(interfaces)]

export async function run() {
  const methods = [...SharedApi.requests.keys()].filter((method) => method !== "_acpmux/shutdown")
  const cells = new Map(methods.map((method) => [method, Object.keys(interfaces).map(() => [])]))
  const harnesses = { alpha: scripted("alpha", "--modes", "ask"), beta: scripted("beta") }
  for (const size of sizes) {
    const user = await userWithChats(size, { harnesses, websocket: { token: "bench" } })
    try {
      for (const [column, connect] of Object.values(interfaces).entries()) {
        const client = await connect(user)
        const times = new Map(methods.map((method) => [method, []]))
        async function time(method, params) {
          let result
          times.get(method).push(await timed(async () => (result = await client.call(method, params))))
          client.received?.splice(0)
          return result
        }
        for (let round = 0; round < 9; round++) await tour(time, client.call, user.project)
        for (const method of methods) cells.get(method)[column].push(median(times.get(method)))
        await client.close()
      }
    } finally {
      await user.dispose()
    }
  }
  const figure = (value) => value.toFixed(value < 10 ? 1 : 0)
  for (const [method, row] of cells)
    console.log(`| \`${method}\` | ${row.map((cell) => cell.map(figure).join(" / ")).join(" | ")} |`)
}
