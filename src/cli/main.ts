import { makeProgram } from "./program.ts"

// As in git: when the reader of a pipe leaves, stop without a word.
process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => process.exit(code === "EPIPE" ? 141 : 1))

const typed = process.argv.slice(2)
const args = typed[0] === "help" ? [...typed.slice(1), "--help"] : typed

// Effect reads a stack trace as it loads, for which V8 would index every line of the bundle.
const { stackTraceLimit } = Error
Error.stackTraceLimit = 0

void makeProgram(args[0]).then((program) => {
  Error.stackTraceLimit = stackTraceLimit
  return program.parseAsync(args, { from: "user" })
})
