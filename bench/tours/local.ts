// Checkpoints, outside chats and consent, which only the Unix socket serves.
import { randomUUID } from "node:crypto"
import { plantChat } from "../../test/brief/support/planted.ts"

export async function checkpointTour({ time, call }) {
  const request = { sessionId: "main", harness: "beta", handoffKey: randomUUID() }
  const { handoffId, target } = await call("_acpmux/handoff_prepare", request)
  if ((await time("_acpmux/checkpoint", { handoffId })) === null) throw new Error("nothing was saved")
  await call("_acpmux/handoff_discard", { handoffId })
  await call("session/delete", { sessionId: target.sessionId })
}

/** As many as the home has chats of its own. Gives the id of the newest, which has 1 KB for each event of `main`. */
export function plantOutsideChats({ home, project: cwd }, { chats, events }) {
  const plant = (seed, bytes) => plantChat({ format: seed % 2 ? "Codex" : "Claude Code", bytes, seed, home, cwd }).id
  for (let seed = 1; seed < chats; seed++) plant(seed, 20_000)
  return plant(chats, events * 1000)
}

export const outsideTour =
  (sessionId) =>
  async ({ time, call, user }) => {
    await time("_acpmux/outside_sessions", {})
    await time("_acpmux/adopt", { sessionId })
    await time("_acpmux/transcript", { sessionId })
    await call("session/delete", { sessionId })
    const { session } = await time("_acpmux/adopt_newest", { cwd: user.project, exceptHarness: "alpha" })
    await call("session/delete", { sessionId: session.sessionId })
  }

let calls = 0

export async function consentTour({ time, call }) {
  const id = ++calls
  const use = { surface: "screen", tool: "get_desktop_state", caller: "bench" }
  await time("_acpmux/machine_join", { team: "bench" })
  await time("_acpmux/machine_host", {})
  await time("_acpmux/machine_consent_set", { surface: "screen", granted: true })
  await time("_acpmux/machine_consent_get", { call: { id, ...use } })
  await time("_acpmux/machine_call_ended", { id, stopped: false })
  await call("_acpmux/machine_consent_set", { surface: "screen", granted: false })
  await time("_acpmux/machine_consent_refused", use)
  await time("_acpmux/machine_consent_log", {})
  await time("_acpmux/machine_leave", {})
}
