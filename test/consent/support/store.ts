// Short forms of the daemon's consent methods, and machines that have joined.
import { Effect } from "effect"
import { setUp } from "../../layers/daemon.ts"

export const none = { screen: "none", control: "none" }

export function consentOf({ call }) {
  const begin = (id, surface) =>
    call("_acpmux/machine_consent_get", { call: { id, surface, tool: "tool", caller: "chat" } })
  const end = (id) => call("_acpmux/machine_call_ended", { id, stopped: false })
  const log = call("_acpmux/machine_consent_log", { limit: 100_000 })
  return {
    get: call("_acpmux/machine_consent_get", {}),
    grant: (surface, forMs) => call("_acpmux/machine_consent_set", { surface, granted: true, forMs }),
    revoke: (surface) => call("_acpmux/machine_consent_set", { surface, granted: false }),
    begin,
    end,
    /** A whole tool call, as a host reports it. */
    use: (id, surface) => Effect.zipRight(begin(id, surface), end(id)),
    log,
    events: Effect.map(log, ({ entries }) => entries.map(({ event, surface = "" }) => `${event} ${surface}`.trim())),
  }
}

export const joined = Effect.fnUntraced(function* () {
  const rig = yield* setUp()
  yield* rig.client.call("_acpmux/machine_join", { team: "acme" })
  return { ...rig, consent: consentOf(rig.client), folder: `${rig.machine.home}/machine-consent` }
})

export const granted = () =>
  Effect.tap(joined(), ({ consent }) => Effect.zipRight(consent.grant("screen"), consent.grant("control")))
