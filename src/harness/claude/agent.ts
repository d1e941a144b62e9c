import { join } from "node:path"
import * as Either from "effect/Either"
import { dig, isObject, type JsonObject, parseJson } from "../../domain/json.ts"
import { type Harness, type ProcessEnv, Reach } from "../Harness.ts"
import { confinement } from "./confinement.ts"
import { reader } from "./reader.ts"
import { travel } from "./travel.ts"

const claudeHome = (userHome: string, env: ProcessEnv): string => env.CLAUDE_CONFIG_DIR || join(userHome, ".claude")

const settingsFiles = [".claude/settings.json", ".claude/settings.local.json"]

/** The user's own settings, and of the project's only the rules that deny or ask. */
function withoutProject(settings: ReadonlyArray<string>): JsonObject {
  const rules = (list: string): Array<unknown> =>
    settings
      .flatMap((text) => dig(Either.getOrUndefined(parseJson(text)), "permissions", list))
      .filter((rule) => typeof rule === "string")
      // `/path` is relative to the settings file's project, and these rules come from no file.
      .map((rule) => rule.replace(/^(Read|Edit|Write)\(\/(?!\/)/, "$1(./"))
  return { settingSources: ["user"], settings: { permissions: { deny: rules("deny"), ask: rules("ask") } } }
}

export const claude: Harness = {
  family: "claude",
  title: "Claude Code",
  argv: ["claude-agent-acp"],
  installCommand: "npm install -g @agentclientprotocol/claude-agent-acp",
  loginCommand: "claude-agent-acp --cli auth login",

  narrowMode: "default",
  modes: {
    default: { reach: Reach.asks, unasked: "reads files in its folder" },
    plan: { reach: Reach.asks, unasked: "reads files anywhere" },
    acceptEdits: { reach: Reach.edits, unasked: "changes files in its folder" },
    auto: { reach: Reach.everything, unasked: "does what its own safety check passes" },
    bypassPermissions: { reach: Reach.everything, unasked: "does anything" },
  },
  webModes: ["default", "plan"],
  neverAsking: ["acceptEdits", "dontAsk", "auto", "bypassPermissions"],
  confinedWhenRemote: true,
  confinement,

  projectConfig: [...settingsFiles, ".mcp.json", ".claude/agents", ".claude/commands", ".claude/skills"],
  instructionFiles: ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"],
  restrictionFiles: settingsFiles,
  store: { home: claudeHome, reader, travel },
  trustRecord: {
    path: (userHome, env) => join(env.CLAUDE_CONFIG_DIR || userHome, ".claude.json"),
    parse(text) {
      const projects = dig(JSON.parse(text), "projects")
      const entries = Object.entries(isObject(projects) ? projects : {})
      // It writes `false` for a folder that it never asked about, so only `true` is an answer.
      const accepted = entries.filter(([, project]) => dig(project, "hasTrustDialogAccepted") === true)
      return new Map(accepted.map(([folder]) => [folder, true]))
    },
  },

  switches: ({ loadsProjectConfig, restrictions, remoteOrigin }) => ({
    // A schedule in a moved store would revive on load and start turns with no prompt.
    env: remoteOrigin ? { CLAUDE_CODE_DISABLE_CRON: "1" } : {},
    meta: loadsProjectConfig ? {} : { claudeCode: { options: withoutProject(restrictions) } },
  }),
  isFromSubagent: (update) => dig(update, "_meta", "claudeCode", "parentToolUseId") != null,
  crashed: /start a new session/i,
  // It sends the file that `@path` names to the model unasked. An `@` inside a word, as in an address, is safe.
  escapeText: (text) => text.replace(/(?<![A-Za-z0-9\\])@(?=\S)/g, "\\@"),
}
