import { type Harness, Reach } from "./Harness.ts"

export const opencode: Harness = {
  family: "opencode",
  title: "OpenCode",
  argv: ["opencode", "acp"],
  installCommand: "npm install -g opencode-ai",
  loginCommand: "opencode auth login",

  narrowMode: "build",
  modes: { build: { reach: Reach.everything, unasked: "does what its own permission settings allow" } },
  webModes: "refused",
  neverAsking: ["build"],

  projectConfig: ["opencode.json", "opencode.jsonc", ".opencode"],
}
