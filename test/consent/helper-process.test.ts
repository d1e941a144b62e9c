// The helper as a process, with the kernel's own peer checks. The test is its launcher.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, existsSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { connect } from "node:net"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { Either } from "effect"
import { expect, onTestFinished, test } from "vitest"
import { readEndpoint } from "../../src/layers/consent/endpoint.ts"
import { finish, scratchUser } from "../support/scratch.ts"
import { useScriptedDriver } from "./support/desktop.ts"
import { both, nothing } from "./support/wire.ts"

const secret = "ab".repeat(32)
const hostSecret = "cd".repeat(32)
const typeText = { id: 1, method: "tools/call", name: "type_text", arguments: { text: "hi" } }
const refusedPeer = (reason) => ({ ok: false, error: "refused", reason })

function talk(input, output) {
  const lines = createInterface({ input })[Symbol.asyncIterator]()
  const send = (message) => output.write(`${typeof message === "string" ? message : JSON.stringify(message)}\n`)
  const next = async (isWanted = ({ type }) => type !== "driver") => {
    const { value } = await lines.next()
    return value === undefined || isWanted(JSON.parse(value)) ? value && JSON.parse(value) : next(isWanted)
  }
  return { send, next, ask: (message) => (send(message), next()) }
}

function dial(path) {
  const socket = connect(path).on("error", () => {})
  onTestFinished(() => socket.destroy())
  return talk(socket, socket)
}

function launch() {
  const user = scratchUser()
  const screen = useScriptedDriver(user)
  const child = user.spawn(["cua-helper"], { env: { ACPMUX_HOME: join(user.root, "elsewhere") } })
  const exited = once(child, "exit")
  onTestFinished(async () => {
    child.stdin.end()
    await exited
    await user.dispose()
  })
  const control = talk(child.stdout, child.stdin)
  const [socket, hostSocket] = [join(user.root, "helper.sock"), join(user.root, "host.sock")]
  const driver = { argv: screen.argv, env: user.env, folder: user.root }
  const configure = (changes) =>
    control.ask({
      type: "configure",
      socket,
      secret,
      host_socket: hostSocket,
      host_secret: hostSecret,
      driver,
      ...changes,
    })
  async function admitted(path, given) {
    const peer = dial(path)
    expect((await peer.ask({ secret: given })).ok).toBe(true)
    return peer
  }
  const [bridge, host] = [() => admitted(socket, secret), () => admitted(hostSocket, hostSecret)]
  return { user, screen, child, exited, control, configure, socket, hostSocket, bridge, host }
}

/** Says hello from a child of this process, which is neither the launcher nor the test. */
async function helloFromChild(path, given) {
  const script = `const s = net.connect(process.argv[1]).on("error", () => {}).once("data", (line) => process.stdout.write(line, () => process.exit())); process.stdin.pipe(s, { end: false })`
  const { stdout } = await finish(
    spawn(process.execPath, ["-e", script, path]),
    `${JSON.stringify({ secret: given })}\n`,
  )
  return JSON.parse(stdout)
}

test("runs a tool on the word of its launcher, and leaves nothing behind when stdin ends", async () => {
  const { configure, child, exited, socket, hostSocket, screen, ...peers } = launch()
  expect(await configure()).toStrictEqual({
    type: "ready",
    protocol: 1,
    pid: child.pid,
    socket,
    host_socket: hostSocket,
  })
  expect([socket, hostSocket].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600])
  const [host, bridge] = [await peers.host(), await peers.bridge()]
  bridge.send(typeText)
  const { id } = await host.next(({ type }) => type === "machine_consent")
  host.send({ type: "machine_consent", id, ok: true, result: both })
  expect((await bridge.next()).ok).toBe(true)
  expect(screen.text()).toBe("hi")

  child.stdin.end()
  expect(await exited).toEqual([0, null])
  expect([socket, hostSocket].filter(existsSync)).toEqual([])
})

test("admits as host only the launcher, and only with this launch's secret", async () => {
  const { configure, hostSocket, screen, bridge } = launch()
  await configure()
  expect(await helloFromChild(hostSocket, hostSecret)).toStrictEqual(refusedPeer("host_unverified"))
  for (const hello of [{ secret }, { secret: hostSecret.slice(2) }, {}, "nonsense"]) {
    const peer = dial(hostSocket)
    expect(await peer.ask(hello)).toStrictEqual(refusedPeer("host_unverified"))
    expect(await peer.next()).toBeUndefined()
  }
  expect(await (await bridge()).ask(typeText)).toMatchObject({ code: "consent_required", reason: "host_unverified" })
  expect(screen.text()).toBe("")
})

test.each([
  ["no host socket", () => ({ host_socket: undefined })],
  ["a relative host socket", () => ({ host_socket: "host.sock" })],
  ["one socket for both", (socket) => ({ host_socket: socket })],
  ["no host secret", () => ({ host_secret: undefined })],
  ["a host secret of 15 bytes", () => ({ host_secret: "cd".repeat(15) })],
])("with %s it serves no host, and refuses every call", async (_, changes) => {
  const { configure, socket, hostSocket, screen, bridge } = launch()
  expect(await configure(changes(socket))).not.toHaveProperty("host_socket")
  expect(existsSync(hostSocket)).toBe(false)
  expect(await (await bridge()).ask(typeText)).toMatchObject({ code: "consent_required", reason: "host_unverified" })
  expect(screen.text()).toBe("")
})

test("stdin carries no consent and runs no tool", async () => {
  const { configure, control, screen, ...peers } = launch()
  const error = { type: "error", error: expect.any(String) }
  expect(await configure({ socket: "relative.sock" })).toStrictEqual(error)
  expect((await configure({ secret: "abcd" })).error).toBe("secret: Expected at least 16 bytes in hex")
  expect(await configure({ host_socket: "/nonexistent/host.sock" })).toStrictEqual(error)
  expect((await configure()).type).toBe("ready")
  expect(await configure()).toStrictEqual(error)
  expect(await control.ask("nonsense")).toStrictEqual(error)

  const [host, bridge] = [await peers.host(), await peers.bridge()]
  bridge.send(typeText)
  const { id } = await host.next(({ type }) => type === "machine_consent")
  control.send({ type: "machine_consent", id, ok: true, result: both })
  expect(await control.ask({ ...typeText, type: "call" })).toStrictEqual(error)
  host.send({ type: "machine_consent", id, ok: true, result: nothing })
  expect((await bridge.next()).code).toBe("consent_required")
  expect(screen.text()).toBe("")
})

test("a bridge needs the secret, and once a daemon is registered must descend from it", async () => {
  const { configure, control, socket } = launch()
  await configure()
  expect(await dial(socket).ask(typeText)).toStrictEqual(refusedPeer("missing_secret"))
  expect(await dial(socket).ask({ secret: hostSecret })).toStrictEqual(refusedPeer("wrong_secret"))

  const register = (pid) => control.ask({ type: "register_acpmux", pid })
  expect(await register("1")).toStrictEqual({ type: "ack", of: "register_acpmux", ok: false })
  expect((await register(process.pid)).ok).toBe(true)
  expect(await dial(socket).next()).toStrictEqual(refusedPeer("outside_acpmux_tree"))
  expect((await helloFromChild(socket, secret)).capabilities).toEqual(["machine-consent-gate-v1"])
})

test("endpoint.json counts only as a private regular file", () => {
  const user = scratchUser()
  onTestFinished(() => user.dispose())
  const path = join(user.root, "endpoint.json")
  const endpoint = { protocol: 1, socket: "/a.sock", secret }
  const problem = () => Either.getOrThrow(Either.flip(readEndpoint(user.root)))
  expect(problem()).toContain("not running")
  writeFileSync(path, JSON.stringify(endpoint), { mode: 0o600 })
  expect(Either.getOrThrow(readEndpoint(user.root))).toStrictEqual(endpoint)
  chmodSync(path, 0o640)
  expect(problem()).toContain("private")
  chmodSync(path, 0o600)
  renameSync(path, `${path}.real`)
  symlinkSync(`${path}.real`, path)
  expect(problem()).toContain("ELOOP")
})
