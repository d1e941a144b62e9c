import { type Harness, Reach } from "./Harness.ts"

export const gemini: Harness = {
  family: "gemini",
  title: "Gemini CLI",
  argv: ["gemini", "--acp"],
  installCommand: "npm install -g @google/gemini-cli",
  loginCommand: "gemini",

  narrowMode: "default",
  modes: {
    default: { reach: Reach.asks, unasked: "reads files in its folder" },
    plan: { reach: Reach.asks, unasked: "reads files in its folder" },
    autoEdit: { reach: Reach.edits, unasked: "changes files in its folder" },
    yolo: { reach: Reach.everything, unasked: "does anything" },
  },
  webModes: [],
  neverAsking: [],

  projectConfig: [".gemini/settings.json"],
}
