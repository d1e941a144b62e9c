import { Option } from "@commander-js/extra-typings"
import * as Effect from "effect/Effect"
import { own } from "../domain/json.ts"
import { candidates } from "./completion/candidates.ts"
import { scripts } from "./completion/scripts.ts"
import { example } from "./support/example.ts"
import { print } from "./support/output.ts"
import { runVerb, usageError } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const shells = Object.keys(scripts).join(", ")

function printScript(shell: string | undefined) {
  const script = own(scripts, shell ?? "")
  return script === undefined ? usageError(`name a shell: ${shells}`) : print(script)
}

export const define: Define = (command, treeFor) =>
  command
    .argument("[shell...]", shells)
    .usage("<shell>")
    .addOption(new Option("--complete").hideHelp())
    .addHelpText(
      "after",
      example(
        "source <(acpmux completion bash)",
        "source <(acpmux completion zsh)",
        "acpmux completion fish > ~/.config/fish/completions/acpmux.fish",
      ),
    )
    .action((words, { complete }) =>
      runVerb(
        complete
          ? Effect.promise(() => treeFor(words.length > 1 ? words[0] : undefined)).pipe(
              Effect.flatMap((program) => candidates(program, words)),
              Effect.flatMap((found) => Effect.forEach(found, print)),
            )
          : printScript(words[0]),
      ),
    )
