import { makeProgram } from "./program.ts"

// As in git: when the reader of a pipe leaves, stop without a word.
process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => process.exit(code === "EPIPE" ? 141 : 1))

const typed = process.argv.slice(2)
const args = typed[0] === "help" ? [...typed.slice(1), "--help"] : typed

void makeProgram(args[0]).then((program) => program.parseAsync(args, { from: "user" }))
