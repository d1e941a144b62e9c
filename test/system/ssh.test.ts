// Moves through the system's OpenSSH.
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test } from "vitest"
import { folder } from "../git/repo.ts"
import { expectConfined, forced } from "../mover/guest.ts"
import { expectOnlyOn, laptopAndVm, stateOf, through } from "../mover/machines.ts"
import { install, installAcpmux, relay } from "../mover/programs.ts"
import { eventually } from "../support/scratch.ts"
import { mockModel, realUser } from "./support/rig.ts"
import { startSshd } from "./support/sshd.ts"

async function serve(user, options?) {
  const { config, stop } = await startSshd(user, options)
  onTestFinished(stop)
  return config
}

async function withRealAgents() {
  const model = await mockModel()
  const [laptop, vm] = [realUser(model), realUser(model)].map((user) =>
    Object.assign(user, { repo: folder(user.project) }),
  )
  installAcpmux(vm)
  rmSync(vm.project, { recursive: true })
  laptop.repo.init().soil()
  const config = await serve(vm)
  const transfer = (session, ...args) => laptop.json(["transfer", session, ...args, "--ssh-config", config])
  return { model, laptop, vm, transfer }
}

test("a Claude Code chat with a dirty repository goes there, works on, and comes back", async () => {
  const { model, laptop, vm, transfer } = await withRealAgents()
  model.claude.reply({ say: "The word is quince." })
  await laptop.ok(["run", "-a", "claude", "--name", "fix", "--policy", "approve-all", "Pick a word"])

  const work = laptop.repo.state()
  await transfer("fix", "--to", "vm")
  await expectOnlyOn(vm, laptop, work)
  expect(laptop.repo.state()).toEqual(work)

  model.claude.reply(
    { run: "echo more >> both.txt" },
    { write: join(vm.project, "answer.txt"), content: "quince\n" },
    { say: "Written on the VM." },
  )
  await vm.ok(["send", "fix", "Write the word down"])
  expect(model.claude.requests.at(-1).text).toContain("The word is quince.")
  expect(["both.txt", "answer.txt"].map(vm.repo.read)).toEqual(["unstaged\nmore\n", "quince\n"])
  vm.repo.sh("git commit -qm 'made there' && git add answer.txt")
  const next = vm.repo.state()

  await expect(transfer("fix", "--from", "vm")).rejects.toThrow("transfer.policy")
  await vm.ok(["set", "fix", "--policy", "ask"])
  await transfer("fix", "--from", "vm")
  await expectOnlyOn(laptop, vm, next)
  await laptop.ok(["send", "fix", "Where were we?"])
  expect(model.claude.requests.at(-1).text).toMatch(/The word is quince[^]*Written on the VM/)
  expect(model.claude.requests.at(-1).body.messages.filter(({ role }) => role === "assistant").length).toBeGreaterThan(
    3,
  )
})

test("a chat begun in plain claude, below the top of its repository, moves by its id", async () => {
  const { model, laptop, vm, transfer } = await withRealAgents()
  model.claude.reply({ say: "The word is medlar." })
  const ask = ["-p", "Pick a word", "--output-format", "json"]
  const { session_id } = JSON.parse(await laptop.exec("claude", ask, { cwd: join(laptop.project, "notes") }))
  const { sessionId } = await transfer(session_id, "--to", "vm")
  expect(await transfer(session_id, "--to", "vm")).toMatchObject({ result: "landed", sessionId })
  await vm.ok(["send", sessionId, "Which word?"])
  expect(model.claude.requests.at(-1).text).toContain("The word is medlar.")
  const work = vm.repo.write({ more: "1" }).state()
  expect(await transfer(sessionId, "--from", "vm")).toMatchObject({ cwd: join(laptop.project, "notes") })
  expect(laptop.repo.state()).toEqual(work)
})

test("--interrupt stops Codex in mid-turn, and it carries on there", async () => {
  const { model, laptop, vm, transfer } = await withRealAgents()
  model.codex.reply({ say: "Ready." }, [{ say: "Thinking" }, { wait: new Promise(() => {}) }], { say: "Carried on." })
  await laptop.ok(["run", "-a", "codex", "--name", "fix", "Get ready"])
  await laptop.ok(["send", "fix", "--no-wait", "Port the parser"])
  await eventually(() => model.codex.requests.length === 2)
  expect(await transfer("fix", "--to", "vm", "--interrupt")).toMatchObject({ continues: true })
  await eventually(async () => (await vm.ok(["log", "fix"])).stdout.includes("Carried on."), 120_000)
  expect(model.codex.requests.at(-1).text).toContain("Port the parser")
})

/** Scripted agents, and the real ssh behind the relay. */
async function withRealSsh(options?) {
  const { laptop, vm } = await laptopAndVm()
  install(laptop, "ssh", `exec ${relay} /usr/bin/ssh "$@"`)
  const config = await serve(vm, options)
  return { laptop, vm, config, flags: ["--ssh-config", config] }
}

test("a forced command refuses a wider guard, a folder outside its roots and every other method", async () => {
  const { laptop, vm, config, flags } = await withRealSsh({ forced })
  const talk = (input) =>
    laptop.repo.sh(`/usr/bin/ssh -T -F ${config} vm 'acpmux transfer-endpoint --control peer'`, input)
  await expectConfined(laptop, vm, { flags, talk })
})

const methods = {
  to: ["hello", "prepare", "receive", "write", "land"],
  from: ["hello", "locate", "describe", "begin", "read", "commit"],
}

/** Sends the chat there and back, and cuts each trip at one step, before or after the other side has acted. */
async function cutAtEachPhase(laptop, vm, flags = []) {
  for (const [round, fromStep] of methods.from.entries()) {
    for (const isDelivered of [false, true]) {
      const trips = [
        ["--to", methods.to[round % methods.to.length], laptop, vm],
        ["--from", fromStep, vm, laptop],
      ]
      for (const [direction, cutAt, source, target] of trips) {
        const work = source.repo.write({ "both.txt": `${direction} ${cutAt} ${isDelivered}\n` }).state()
        const command = ["transfer", "fix", direction, "vm", ...flags]
        const cut = await laptop.run(command, through({ cutAt, isDelivered }))
        expect(cut, `${direction} ${cutAt}`).toMatchObject({ code: 1, stderr: expect.stringMatching(/was cut|log in/) })
        expect(await Promise.all([stateOf(source), stateOf(target)])).not.toEqual(["live", "live"])
        await laptop.ok(command)
        await expectOnlyOn(target, source, work)
      }
    }
  }
}

test("the connection is cut at each phase", { timeout: 900_000 }, async () => {
  const { laptop, vm, flags } = await withRealSsh()
  await cutAtEachPhase(laptop, vm, flags)
})

test("a jump host works, and no shared connection is started", async () => {
  const { laptop, vm, config, flags } = await withRealSsh()
  const shared = join(laptop.root, "shared")
  const far = `Host far\nProxyJump vm\nControlMaster auto\nControlPersist 5\nControlPath ${shared}\n`
  writeFileSync(config, far + readFileSync(config, "utf8").replace("Host vm", "Host vm far"))
  await laptop.ok(["transfer", "fix", "--to", "far", ...flags])
  expect(existsSync(shared)).toBe(false)
  await expectOnlyOn(vm, laptop, laptop.repo.state())
})

test("a config made for logins works, and a failed login is explained", async () => {
  const { laptop, vm, config, flags } = await withRealSsh()
  const ran = join(laptop.project, "ran")
  appendFileSync(config, `RequestTTY force\nRemoteCommand tmux\nPermitLocalCommand yes\nLocalCommand touch ${ran}\n`)
  const work = laptop.repo.state()
  await laptop.ok(["transfer", "fix", "--to", "vm", ...flags])
  await expectOnlyOn(vm, laptop, work)
  expect(laptop.repo.state()).toEqual(work)

  rmSync(join(config, "../authorized_keys"))
  const { stderr } = await laptop.run(["transfer", "fix", "--from", "vm", ...flags])
  expect(stderr).toMatch(/Permission denied[^]*could not log in to vm/)
})
