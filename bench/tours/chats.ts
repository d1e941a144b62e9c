// The methods that every interface serves.
const main = { sessionId: "main" }
let keys = 0

export async function chatTour({ time, call, user: { project: cwd } }) {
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
