import { readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it } from "vitest"
import { webClient } from "../support/rawClient.ts"
import { scratchUser } from "../support/scratch.ts"
import { testUser } from "../support/user.ts"

const token = "right-token"
const headers = { authorization: `Bearer ${token}` }
const user = scratchUser({ config: { websocket: { token, allowedOrigins: ["https://app.example"] } } })
let url
let peerToken

beforeAll(async () => {
  await user.ok(["trust"])
  url = (await user.json(["daemon", "status"])).webUrl
  peerToken = readFileSync(join(user.acpmuxHome, "run", "peer.token"), "utf8")
})
afterAll(() => user.dispose())

async function originOf(options, suffix = "") {
  const client = await webClient(url + suffix, options)
  const { _meta } = await client.call("initialize", { protocolVersion: 1 })
  client.close()
  return _meta.acpmux.origin
}

it("is off unless configured, and binds loopback", async () => {
  const plain = testUser()
  await plain.ok(["ls"])
  expect((await plain.json(["daemon", "status"])).webUrl).toBeNull()
  expect(url).toMatch(/^ws:\/\/127\.0\.0\.1:\d+$/)
})

it("takes the token by header or subprotocol, and the peer token on top", async () => {
  expect(await originOf({ headers })).toBe("remote")
  expect(await originOf({ protocols: ["acpmux.v1", `acpmux.token.${token}`], origin: "https://app.example" })).toBe(
    "remote",
  )
  expect(await originOf({ headers: { ...headers, "x-acpmux-peer-token": peerToken } })).toBe("peer")
})

it("refuses every other upgrade", async () => {
  await expect(originOf({})).rejects.toThrow("401")
  await expect(originOf({}, `/?token=${token}`)).rejects.toThrow("401")
  await expect(originOf({ headers: { authorization: "Bearer wrong" } })).rejects.toThrow("401")
  await expect(originOf({ headers: { "x-acpmux-peer-token": peerToken } })).rejects.toThrow("401")
  await expect(originOf({ headers: { ...headers, "x-acpmux-peer-token": "wrong" } })).rejects.toThrow("401")
  await expect(originOf({ headers, origin: "https://other.example" })).rejects.toThrow("403")
})

it("streams a turn, survives bad JSON, and holds the client to the web floor", async () => {
  const client = await webClient(url, { headers })
  client.sendText("{")
  const { sessionId } = await client.call("session/new", { cwd: user.project, harness: "alpha" })
  await client.call("session/prompt", { sessionId, text: "!chunks 500" })
  expect(client.received[0].error.code).toBe(-32700)
  expect(client.received.filter(({ method }) => method === "session/update")).toHaveLength(500)
  const { error } = await client.request("_acpmux/set_policy", { sessionId, policy: "approve-all" })
  expect(error.data.reason).toBe("remote.policy_not_asking")
  client.close()
})
