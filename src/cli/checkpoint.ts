import { spawnSync } from "node:child_process"
import { Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { restoreCheckpoint, thenAndNow } from "../layers/git/checkpoints.ts"
import * as Home from "../layers/Home.ts"
import * as Processes from "../layers/Processes.ts"
import { example } from "./support/example.ts"
import { print } from "./support/output.ts"
import { CliError, runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

/** Git prints it, so the user's pager and colours apply. */
const compare = Effect.fnUntraced(function* (name: string, isStat: boolean) {
  const { ref, now } = yield* thenAndNow(process.cwd(), name)
  const { status, signal } = spawnSync("git", ["diff", ...(isStat ? ["--stat"] : []), ref, now, "--"], {
    stdio: "inherit",
  })
  if (status !== 0 && signal !== "SIGPIPE") return yield* new CliError({ message: "" })
})

const restore = (name: string) =>
  Effect.flatMap(restoreCheckpoint(process.cwd(), name), (undo) =>
    print(`Restored the files and the index. Commits and new untracked files stay.\n  undo: ${undo.restore}`),
  )

export const define: Define = (command) =>
  command
    .argument("<name>", "as continue printed it")
    .option("--stat", "list the changed files instead of the diff")
    .addOption(new Option("--restore", "go back to it, after saving the work as it is now").conflicts("stat"))
    .addHelpText("after", example("acpmux checkpoint 4e158d33", "acpmux checkpoint 4e158d33 --restore"))
    .action((name, options) =>
      runVerb(
        Effect.provide(
          options.restore ? restore(name) : compare(name, options.stat === true),
          Layer.merge(Home.layer, Processes.layer),
        ),
      ),
    )
