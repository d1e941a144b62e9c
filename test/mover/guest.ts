// What a key that is held to a forced command can and cannot do. It runs with a stand-in for ssh and with a real sshd.
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect } from "vitest"
import { LocalApi } from "../../src/rpc/Api.ts"
import { folder } from "../git/repo.ts"
import { stateOf } from "./machines.ts"

export const forced = "acpmux transfer-endpoint --control web --root ~/inbox"

/** `guest` has the chat `fix`. `talk` sends lines to the forced command, and gives what it printed. */
export async function expectConfined(guest, owner, { flags = [], talk }) {
  const inbox = join(owner.home, "inbox")
  mkdirSync(inbox)
  symlinkSync(owner.project, join(inbox, "link"))
  await owner.ok(["run", "-a", "alpha", "--name", "private", "a secret"])
  const { sessionId } = await owner.json(["show", "private"])
  const transfer = (...args) => guest.run(["transfer", ...args, ...flags])
  const handOver = (...args) => transfer("fix", "--to", "vm", ...args)

  for (const control of ["peer", "none"]) {
    expect((await handOver("--cwd", "inbox/app", "--control", control)).stderr).toContain("web control at most")
  }
  const outside = [
    [],
    ["--cwd", "inbox/../project"],
    ["--cwd", "inbox/link"],
    ["--cwd", "inbox2"],
    ["--cwd", "inbox/a", "--root", "."],
  ]
  for (const args of outside) expect((await handOver(...args)).stderr).toContain(`may use only ${inbox}`)
  expect([readdirSync(inbox), readdirSync(owner.project)]).toEqual([["link"], []])
  expect(await stateOf(guest)).toBe("live")

  for (const key of ["private", "priv", sessionId, "nothing"]) {
    expect(await transfer(key, "--from", "vm")).toEqual({
      code: 4,
      stdout: "",
      stderr: `error: vm: no session matches "${key}"\n`,
    })
  }

  const ask = async (methods) => {
    const params = {
      sessionId,
      transferId: "x",
      path: "session.json",
      offset: 0,
      length: 1,
      interrupt: true,
      withFiles: true,
      stock: null,
      to: { key: "k", host: "h" },
    }
    const lines = methods.map((method, id) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`)
    return (await talk(lines.join("")))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).error)
  }
  const others = [...LocalApi.requests.keys()]
  expect((await ask(others)).map(({ code }) => code)).toEqual(others.map(() => -32601))
  const steps = ["rejoin", "describe", "begin", "read", "commit", "abort", "land"].map((step) => `transfer/${step}`)
  expect((await ask(steps)).map(({ data }) => data.reason)).toEqual(steps.map(() => "move.protocol"))
  expect(await stateOf(owner, "private")).toBe("live")

  const { stdout } = await handOver("--cwd", "inbox/app", "--json")
  expect(JSON.parse(stdout)).toMatchObject({ result: "moved", guard: { control: "web", roots: [inbox] } })
  expect(folder(join(inbox, "app")).state()).toEqual(guest.repo.state())
  expect(existsSync(join(inbox, "app/.env"))).toBe(false)
  // A prefix that worked only while it is unique would tell of the other chats.
  expect((await transfer("f", "--from", "vm")).code).toBe(4)
  expect((await transfer("fix", "--from", "vm")).code).toBe(0)
}
