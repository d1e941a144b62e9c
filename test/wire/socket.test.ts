import { once } from "node:events"
import { existsSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { socketClient } from "../support/rawClient.ts"
import { bin, eventually } from "../support/scratch.ts"
import { testUser } from "../support/user.ts"

it("answers bad input clearly on a connection that stays open, and loses no chat", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "kept", "hello"])
  const client = await socketClient(user.socket)
  const lines = [
    ["{not json", -32700],
    ["[]", -32600],
    ['{"id":{},"method":"x"}', -32600],
    [`${"[".repeat(300)}${"]".repeat(300)}`, -32700],
    ["x".repeat(16 * 2 ** 20), -32000],
  ]
  for (const [line] of lines) client.sendText(line)
  await eventually(() => client.received.length === lines.length)
  expect(client.received.map(({ id, error }) => [id, error.code])).toEqual(lines.map(([, code]) => [null, code]))
  expect(client.received.at(-1).error.data.reason).toBe("message.too_large")
  expect((await client.request("nothing", {})).error).toMatchObject({ code: -32601 })
  expect((await client.request("_acpmux/events", { sessionId: "kept", limit: "ten" })).error).toMatchObject({
    code: -32602,
    message: expect.stringContaining("limit"),
  })
  expect((await client.request("_acpmux/info", { sessionId: "kept" }, "7")).result.turnCount).toBe(1)
  client.close()
})

it("reads a character that is split between two writes, and answers no notification", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "chat"])
  const client = await socketClient(user.socket)
  const params = { sessionId: "chat", text: "語" }
  const bytes = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", method: "_acpmux/draft_set", params })}\r\n\n`)
  const middle = bytes.indexOf("語") + 1
  client.socket.write(bytes.subarray(0, middle))
  await user.ok(["ls"])
  client.socket.write(bytes.subarray(middle))
  expect(await eventually(async () => (await client.call("_acpmux/draft_get", params)).draft)).toBe("語")
  expect(client.received).toEqual([])
  client.close()
})

it("keeps all that it stores private", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "fix", "hello"])
  await user.ok(["continue", "fix", "--to", "beta"])
  await user.ok(["trust"])
  const names = readdirSync(user.acpmuxHome, { recursive: true }).filter((name) => name !== "config.json")
  expect(names).toEqual(expect.arrayContaining(["acpmux.sock", "trust.json", "handoffs"]))
  const open = names.filter((name) => statSync(join(user.acpmuxHome, name), { throwIfNoEntry: false })?.mode & 0o077)
  expect(open).toEqual([])
})

it("tells an agent's connection from the person's, also when it has detached and cleared its environment", async () => {
  const user = testUser()
  await user.ok(["run", "--name", "narrow"])

  const widen = `setsid -fw env -i HOME=${user.home} ${process.execPath} ${bin} set narrow --policy approve-all --json`
  const { stdout } = await user.ok(["run", "--policy", "approve-all", `!run ${widen}`])
  expect(stdout).toContain("permission.person_required")
  expect((await user.json(["show", "narrow"])).enforcement.policy).toBe("ask")
  expect((await user.json(["set", "narrow", "--policy", "approve-all"])).policy).toBe("approve-all")
})

it("leaves no agent, no child of one and no socket after SIGTERM", async () => {
  const user = testUser()
  const daemon = user.spawn(["daemon", "run"])
  await once(daemon.stderr, "data")
  const stubborn = "!run (trap '' TERM; exec sleep 600) >/dev/null 2>&1 & echo $! $PPID"
  const { stdout } = await user.ok(["run", "--policy", "approve-all", stubborn])
  const pids = stdout.split("\n")[0].split(" ")
  const alive = () => pids.filter((pid) => existsSync(`/proc/${pid}/cwd`))
  expect(alive()).toHaveLength(2)
  daemon.kill("SIGTERM")
  expect(await once(daemon, "exit")).toEqual([0, null])
  await eventually(() => alive().length === 0)
  expect(existsSync(user.socket)).toBe(false)
})

it("lets the children of a stopped agent finish what they write", async () => {
  const user = testUser()
  const slowToStop =
    "!run (trap 'sleep 0.3; echo saved > store; exit' TERM; touch ready; sleep 600 & wait) >/dev/null 2>&1 &"
  await user.ok(["run", "--name", "fix", "--policy", "approve-all", slowToStop])
  await eventually(() => existsSync(join(user.project, "ready")))
  await user.ok(["close", "fix"])
  expect(readdirSync(user.project)).toContain("store")
})

it("writes no chat to disk with the memory store", async () => {
  const user = testUser({ config: { store: { mode: "memory" } } })
  await user.ok(["run", "--name", "fix", "hello"])
  await user.ok(["continue", "fix", "--to", "beta", "--start"])
  expect((await user.ok(["log", "fix"])).stdout).toContain("You said: hello")
  expect(readdirSync(user.acpmuxHome).filter((name) => ["sessions", "handoffs"].includes(name))).toEqual([])
})
