import { fileURLToPath } from "node:url"
import { Effect } from "effect"

const pathOf = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url))

/** A home, and what the version that wrote it showed of it. */
export const fixture = { home: pathOf("home-v1"), view: pathOf("home-v1.view.json") }

export function copyTree([fromFs, from], [toFs, to]) {
  if (!fromFs.statSync(from).isDirectory()) return toFs.writeFileSync(to, fromFs.readFileSync(from))
  toFs.mkdirSync(to, { recursive: true })
  for (const name of fromFs.readdirSync(from)) copyTree([fromFs, `${from}/${name}`], [toFs, `${to}/${name}`])
}

/** All that a client can learn of a home, but for the times at which it was opened. */
export const viewOf = Effect.fnUntraced(function* (client) {
  const chats = {}
  for (const { sessionId, name } of (yield* client.call("_acpmux/sessions", {})).sessions) {
    const call = (method) => client.call(`_acpmux/${method}`, { sessionId })
    const { updatedAt: _, lastTurn, ...info } = yield* call("info")
    const handoff = yield* call("handoff_get")
    chats[name] = {
      info: { ...info, lastTurn: lastTurn && { status: lastTurn.status, detail: lastTurn.detail } },
      records: (yield* client.events(sessionId)).map(({ kind }) => kind).join(" "),
      draft: (yield* call("draft_get")).draft,
      handoff: handoff && { state: handoff.state, revision: handoff.revision, capsule: handoff.capsule },
      move: (yield* call("transfer_status")).state,
    }
  }
  return JSON.parse(
    JSON.stringify({
      chats,
      trust: (yield* client.call("acp.trust.get", { cwd: "/home/user/project" })).level,
      consent: yield* client.call("_acpmux/machine_consent_get", {}),
      consentLog: yield* client.call("_acpmux/machine_consent_log", {}),
      damage: yield* client.call("_acpmux/damage", {}),
    }),
  )
})
