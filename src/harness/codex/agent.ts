import { join } from "node:path"
import * as Either from "effect/Either"
import { parse as parseToml } from "smol-toml"
import { dig, digText, isObject, type JsonObject, parseJson } from "../../domain/json.ts"
import { upFrom } from "../../domain/paths.ts"
import { type Harness, type ProcessEnv, Reach } from "../Harness.ts"
import { reader } from "./reader.ts"
import { travel } from "./travel.ts"

const codexHome = (userHome: string, env: ProcessEnv): string => env.CODEX_HOME || join(userHome, ".codex")

const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {})

export const codex: Harness = {
  family: "codex",
  title: "Codex",
  argv: ["codex-acp"],
  installCommand: "npm install -g @agentclientprotocol/codex-acp",
  loginCommand: "codex-acp cli login",

  narrowMode: "read-only",
  modes: {
    "read-only": { reach: Reach.asks, unasked: "reads files anywhere and runs commands in a read-only sandbox" },
    "workspace-write": { reach: Reach.edits, unasked: "reads anywhere, and edits and runs commands in its folder" },
    agent: { reach: Reach.everything, unasked: "does what its own reviewer model passes" },
    "agent-full-access": { reach: Reach.everything, unasked: "does anything" },
  },
  webModes: "refused",
  neverAsking: ["read-only", "agent", "agent-full-access"],

  projectConfig: [".codex/config.toml", ".codex/rules", ".codex/hooks.json"],
  instructionFiles: ["AGENTS.md"],
  store: { home: codexHome, reader, travel },
  trustRecord: {
    path: (userHome, env) => join(codexHome(userHome, env), "config.toml"),
    parse: (text) =>
      new Map(
        Object.entries(asObject(dig(parseToml(text), "projects"))).flatMap(([folder, project]) => {
          const level = digText(project, "trust_level")
          return level === undefined ? [] : [[folder, level === "trusted"] as const]
        }),
      ),
  },

  switches({ cwd, env, loadsProjectConfig }) {
    const own = asObject(Either.getOrUndefined(parseJson(env.CODEX_CONFIG ?? "{}")))
    // It also loads the config of each folder above, by that folder's trust.
    const distrusted = Object.fromEntries(upFrom(cwd).map((folder) => [folder, { trust_level: "untrusted" }]))
    const withoutProject = { ...own, projects: { ...asObject(own.projects), ...distrusted } }
    return {
      env: {
        INITIAL_AGENT_MODE: "read-only",
        ...(loadsProjectConfig ? {} : { CODEX_CONFIG: JSON.stringify(withoutProject) }),
      },
    }
  },
  signalsFailure: (update) => digText(update, "_meta", "codex", "threadStatus", "type") === "systemError",
  inUseReason: "thread_active_writer",
  sessionGone: /thread not found/,
}
