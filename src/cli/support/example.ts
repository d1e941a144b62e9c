/** The end of a verb's `--help`. */
export const example = (...commands: ReadonlyArray<string>): string =>
  `\nExample${commands.length === 1 ? "" : "s"}:\n${commands.map((command) => `  ${command}`).join("\n")}`
