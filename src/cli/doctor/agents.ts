import * as Effect from "effect/Effect"
import { digText } from "../../domain/json.ts"
import { abbreviate } from "../../domain/text.ts"
import { type AgentProfile, makeTable } from "../../harness/profiles.ts"
import { harnesses, harnessOf } from "../../harness/registry.ts"
import { findInstalled } from "../../layers/Profile.ts"
import { lineChannel } from "../../rpc/wire/channel.ts"
import { makePeer } from "../../rpc/wire/peer.ts"
import { Home } from "../../services/Home.ts"
import { Processes } from "../../services/Processes.ts"
import type { Check, Finding } from "./check.ts"

/** Being on PATH is not enough: an agent also fails on too old a Node. This opens no session. */
const greet = Effect.fnUntraced(function* ({ name: subject, argv, env, family }: AgentProfile) {
  const home = yield* Home
  const processes = yield* Processes
  let complaints = ""
  const fix = harnessOf(family)?.installCommand
  return yield* Effect.gen(function* () {
    const child = yield* processes.spawn({ argv, env: { ...home.env, ...env }, cwd: "/" })
    child.stderr.on("data", (chunk: Buffer) => (complaints = (complaints + chunk.toString()).slice(-4096)))
    const peer = makePeer(lineChannel(child.stdout, child.stdin))
    yield* Effect.forkScoped(peer.run(() => Effect.void))
    const answer = yield* peer.request("initialize", { protocolVersion: 1, clientCapabilities: {} })
    const about = [digText(answer, "agentInfo", "name") ?? argv[0], digText(answer, "agentInfo", "version") ?? ""]
    return { subject, state: "ok", detail: about.join(" ").trim() } satisfies Finding
  }).pipe(
    Effect.timeoutFail({ duration: "20 seconds", onTimeout: () => ({ message: "no answer in 20 seconds" }) }),
    Effect.scoped,
    Effect.catchAll(({ message }) => {
      const cause = /^.*error.*$/im.exec(complaints)?.[0] ?? (complaints.trim() || message)
      const detail = `${argv[0]} does not start: ${abbreviate(cause, 200)}`
      return Effect.succeed<Finding>({ subject, state: "fault", detail, ...(fix && { fix }) })
    }),
  )
})

export const check: Check = Effect.fnUntraced(function* (config) {
  const installed = yield* findInstalled(yield* Processes, yield* Home)
  const profiles = makeTable(config, installed).profiles.filter(({ kind }) => kind !== "terminal")
  const present = yield* Effect.forEach(profiles, greet, { concurrency: 4 })
  const absent = harnesses
    .filter(({ family }) => !profiles.some((profile) => profile.family === family))
    .map(({ family, title, installCommand }): Finding => {
      return { subject: family, state: "missing", detail: `${title} is not installed`, fix: installCommand }
    })
  const none: Finding = { subject: "agents", state: "fault", detail: "a chat needs at least one" }
  return [...present, ...absent, ...(profiles.length === 0 ? [none] : [])]
})
