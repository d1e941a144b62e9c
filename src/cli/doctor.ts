import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Machine from "../layers/machine.ts"
import { readConfig } from "../layers/Profile.ts"
import { FileSystem } from "../services/FileSystem.ts"
import { Home } from "../services/Home.ts"
import { check as agents } from "./doctor/agents.ts"
import type { Check, Finding } from "./doctor/check.ts"
import { check as daemon } from "./doctor/daemon.ts"
import { check as driver } from "./doctor/driver.ts"
import { check as sandbox } from "./doctor/sandbox.ts"
import { check as storage } from "./doctor/storage.ts"
import { example } from "./support/example.ts"
import { oneLine, paint, printJson, printRaw, type Style } from "./support/output.ts"
import { CliError, runVerb } from "./support/runVerb.ts"
import { wrapAt } from "./support/wrap.ts"
import type { Define } from "./verbs.ts"

const checks: ReadonlyArray<Check> = [daemon, storage, agents, sandbox, driver]

const marks: Readonly<Record<Finding["state"], readonly [Style, string]>> = {
  ok: ["green", "✓"],
  missing: ["dim", "-"],
  fault: ["red", "✗"],
}

function describe(findings: ReadonlyArray<Finding>): string {
  const width = Math.max(...findings.map(({ subject }) => subject.length))
  return findings
    .map(({ state, subject, detail, fix }) => {
      const line = `${paint(...marks[state])} ${oneLine(subject).padEnd(width)}  ${wrapAt(width + 4, oneLine(detail))}\n`
      return fix === undefined ? line : `${line}${" ".repeat(width + 4)}${paint("bold", oneLine(fix))}\n`
    })
    .join("")
}

const doctor = Effect.fnUntraced(function* ({ json }: { json?: true }) {
  const config = yield* Effect.either(readConfig(yield* FileSystem, yield* Home))
  const usable = Either.getOrElse(config, () => ({}))
  const found = yield* Effect.forEach(checks, (check) => check(usable))
  const findings: ReadonlyArray<Finding> = [
    ...(Either.isLeft(config) ? [{ subject: "config", state: "fault", detail: config.left.message } as const] : []),
    ...found.flat(),
  ]
  yield* json ? printJson({ findings }) : printRaw(describe(findings))
  if (findings.some(({ state }) => state === "fault")) return yield* new CliError({ message: "" })
}, Effect.provide(Machine.layer))

export const define: Define = (command) =>
  command
    .option("--json", "print JSON")
    .addHelpText("after", example("acpmux doctor"))
    .action((options) => runVerb(doctor(options)))
