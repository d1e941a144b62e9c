import { type Command, InvalidArgumentError, Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import type { ConsentStatus, Surface } from "../domain/consent.ts"
import { longestGrantMs, surfaces } from "../domain/surfaces.ts"
import { plural } from "../domain/text.ts"
import { entryCells, grantRows, statusRows } from "./consent/describe.ts"
import { daemonClient } from "./support/daemon.ts"
import { example } from "./support/example.ts"
import { printJson, printTable, tell } from "./support/output.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const unitMs = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

function duration(text: string): number {
  const parts = /^(\d+(\.\d+)?[smhd])+$/.test(text) ? (text.match(/[\d.]+\w/g) ?? []) : []
  const ms = Math.round(
    parts.reduce((sum, part) => sum + parseFloat(part) * unitMs[part.slice(-1) as keyof typeof unitMs], 0),
  )
  if (ms < 1) throw new InvalidArgumentError("Give a time such as 90s, 30m, 1h30m or 7d.")
  if (ms > longestGrantMs) throw new InvalidArgumentError("The most is 366d. For longer, use --until-revoked.")
  return ms
}

function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.")
  return Number(text)
}

const daemon = Effect.map(daemonClient(), ({ call }) => call)

const printGrants = (status: ConsentStatus, json: boolean | undefined): Effect.Effect<void> =>
  json ? printJson(status) : printTable(grantRows(status), false)

const change = Effect.fnUntraced(function* (
  chosen: ReadonlyArray<Surface>,
  settings: { readonly granted: boolean; readonly forMs?: number | "until_revoked" | undefined },
  json: boolean | undefined,
) {
  const call = yield* daemon
  for (const surface of chosen) yield* call("_acpmux/machine_consent_set", { surface, ...settings })
  const status = yield* call("_acpmux/machine_consent_get", {})
  yield* printGrants(status, json)
  if (settings.granted && !status.hosted && !json) yield* tell("No tool runs until you start: acpmux desktop", "dim")
})

const named = (flags: Partial<Record<Surface, true>>): ReadonlyArray<Surface> =>
  surfaces.filter((surface) => flags[surface])

const subcommand = (parent: Command, name: string, description: string, ...examples: ReadonlyArray<string>) =>
  parent
    .command(name)
    .description(description)
    .option("--json", "print JSON")
    .addHelpText("after", example(...examples))

function defineConsent(consent: Command): void {
  subcommand(
    consent,
    "grant",
    "let agents see the screen, or also click and type",
    "acpmux host consent grant --screen",
    "acpmux host consent grant --screen --control --for 30m",
  )
    .option("--screen", "screenshots and other tools that only look")
    .option("--control", "every other tool; it needs screen too")
    .option("--for <time>", "how long, such as 30m or 7d (default: 12h)", duration)
    .addOption(new Option("--until-revoked", "never expire").conflicts("for"))
    .action((options) => {
      const forMs = options.untilRevoked ? "until_revoked" : options.for
      runVerb(
        named(options).length === 0
          ? usageError("say what to grant: --screen, --control or both")
          : change(named(options), { granted: true, forMs }, options.json),
      )
    })

  subcommand(consent, "revoke", "withdraw consent and stop what is running", "acpmux host consent revoke")
    .option("--screen", "only the screen grant, without which no tool runs")
    .option("--control", "only the control grant")
    .action((options) =>
      runVerb(change(named(options).length === 0 ? surfaces : named(options), { granted: false }, options.json)),
    )

  subcommand(consent, "log", "list grants, revokes, expiries, calls and refusals", "acpmux host consent log -n 200")
    .option("-n, --limit <count>", "how many of the newest entries", count, 50)
    .action(({ limit, json }) =>
      Effect.gen(function* () {
        const page = yield* (yield* daemon)("_acpmux/machine_consent_log", { limit })
        if (json) return yield* printJson(page)
        if (page.unreadableLines > 0)
          yield* tell(`${plural(page.unreadableLines, "line")} of the log cannot be read.`, "yellow")
        if (page.entries.length === 0) return yield* tell("Nothing is logged yet.")
        yield* printTable([["TIME", "EVENT", "SURFACE", "WHAT", "BY"], ...page.entries.map(entryCells)], true)
      }).pipe(runVerb),
    )
}

export const define: Define = (host) => {
  host.addHelpText("after", example("acpmux host join --team acme", "acpmux host consent grant --screen --for 1h"))

  subcommand(host, "join", "require consent for computer use here; it grants nothing", "acpmux host join --team acme")
    .requiredOption("--team <name>", "the team that uses this machine")
    .action(({ team, json }) =>
      Effect.flatMap(daemon, (call) => call("_acpmux/machine_join", { team })).pipe(
        Effect.flatMap((status) => printGrants(status, json)),
        runVerb,
      ),
    )

  subcommand(host, "leave", "stop requiring consent: tools then run without asking", "acpmux host leave").action(
    ({ json }) =>
      Effect.flatMap(daemon, (call) => call("_acpmux/machine_leave", {})).pipe(
        Effect.flatMap((status) => printGrants(status, json)),
        runVerb,
      ),
  )

  subcommand(host, "status", "show the team, the grants and what is in use", "acpmux host status --json").action(
    ({ json }) =>
      Effect.gen(function* () {
        const status = yield* (yield* daemon)("_acpmux/machine_consent_get", {})
        const desktop = ["desktop", status.hosted ? "running" : "not running, so no tool runs"]
        yield* json ? printJson(status) : printTable([...statusRows(status), desktop], false)
      }).pipe(runVerb),
  )

  defineConsent(
    host
      .command("consent")
      .description("grant, revoke and review consent")
      .addHelpText("after", example("acpmux host consent grant --screen")),
  )
}
