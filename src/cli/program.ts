import { Command } from "@commander-js/extra-typings"
import { version } from "../domain/version.ts"
import { example } from "./support/example.ts"
import { verbs } from "./verbs.ts"

/** The command tree, with one verb defined in full. */
export async function makeProgram(verb: string | undefined): Promise<Command> {
  const program = new Command("acpmux")
    .description("Continue a coding-agent chat on another agent or another machine.")
    .version(version)
    .helpCommand(false)
    .showHelpAfterError("Add --help for usage.")
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText("after", example('acpmux run "fix the failing test"', "acpmux continue --to codex"))
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  for (const [name, { group, summary, load }] of Object.entries(verbs)) {
    const command = program.command(name, { hidden: group === undefined }).description(summary)
    if (group !== undefined) command.helpGroup(group)
    if (name === verb) (await load()).define(command, makeProgram)
  }
  return program
}
