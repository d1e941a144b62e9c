// One daemon to a home, however it is started and whatever the last one left.
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { homeFrom } from "../../src/layers/Home.ts"
import { processEntry } from "../../src/layers/system/processTable.ts"
import { eventually, finish, scratchUser } from "../support/scratch.ts"

function newUser(options) {
  const user = scratchUser(options)
  onTestFinished(user.dispose)
  return user
}

it("gives twenty commands that race one daemon, and keeps what each of them did", async () => {
  const user = newUser()
  const folders = Array.from({ length: 20 }, () => mkdtempSync(join(user.project, "folder-")))
  await Promise.all(folders.map((folder) => user.ok(["trust", folder])))
  const trusted = JSON.parse(readFileSync(join(user.acpmuxHome, "trust.json"), "utf8")).folders
  expect(Object.keys(trusted).sort()).toEqual(folders.sort())
  expect(readFileSync(join(user.acpmuxHome, "daemon.log"), "utf8").match(/listens on/g)).toHaveLength(1)
}, 180_000)

it("lets one of two daemons run, and tells the other why not", async () => {
  const user = newUser()
  const daemons = [0, 1].map(() => user.spawn(["daemon", "run"]))
  const endings = daemons.map((daemon, index) => finish(daemon).then((result) => ({ ...result, index })))
  const loser = await Promise.race(endings)
  expect(loser).toMatchObject({ code: 1, stderr: expect.stringContaining("a daemon already runs") })
  await eventually(async () => (await user.run(["daemon", "status"])).code === 0)
  expect(await user.daemonPid()).toBe(daemons[1 - loser.index].pid)
})

it("replaces the socket that a killed daemon left", async () => {
  const user = newUser()
  await user.ok(["run", "-a", "alpha", "--name", "kept", "hello"])
  await user.killDaemon()
  expect(statSync(user.socket).isSocket()).toBe(true)
  expect((await user.ok(["send", "kept", "!recall"])).stdout).toContain('["hello"]')
})

it("replaces neither a file nor another daemon's socket", async () => {
  const [user, other] = [newUser(), newUser()]
  const notes = join(user.home, "notes")
  writeFileSync(notes, "mine")
  const onFile = await user.run(["ls"], { env: { ACPMUX_SOCKET: notes } })
  expect(onFile).toMatchObject({ code: 1, stderr: expect.stringContaining("not a socket") })
  expect(readFileSync(notes, "utf8")).toBe("mine")

  await other.ok(["ls"])
  const pid = await other.daemonPid()
  const onSocket = await user.run(["daemon", "run"], { env: { ACPMUX_SOCKET: other.socket } })
  expect(onSocket).toMatchObject({ code: 1, stderr: expect.stringContaining("another program listens") })
  expect(await other.daemonPid()).toBe(pid)
})

it("makes way for the next daemon when its socket is removed", async () => {
  const user = newUser()
  await user.ok(["run", "-a", "alpha", "--name", "kept", "hello"])
  const pid = await user.daemonPid()
  rmSync(user.socket)
  expect((await user.ok(["ls", "-q"])).stdout).toBe("kept\n")
  await eventually(() => processEntry(pid) === undefined)
})

it("keeps two homes apart whose paths differ only beyond the length of a socket's", async () => {
  const top = mkdtempSync(join(tmpdir(), "acpmux-"))
  onTestFinished(() => rmSync(top, { recursive: true }))
  const users = ["a", "b"].map((end) => newUser({ env: { ACPMUX_HOME: join(top, "é long".repeat(30), end) } }))
  for (const [index, user] of users.entries()) await user.ok(["run", "-a", "alpha", "--name", `chat-${index}`, "hello"])
  for (const [index, user] of users.entries()) {
    const { socket } = homeFrom(user.env)
    expect((await user.ok(["ls", "-q"])).stdout).toBe(`chat-${index}\n`)
    expect(statSync(socket).mode & 0o777).toBe(0o600)
    await user.ok(["daemon", "stop"])
    expect(existsSync(socket)).toBe(false)
  }
})
