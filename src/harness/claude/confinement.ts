import { join } from "node:path"
import * as Either from "effect/Either"
import { dig, digText, isObject, parseJson } from "../../domain/json.ts"
import { decodeJson, JsonObject } from "../../domain/decode.ts"
import type { Confinement } from "../Confinement.ts"
import { projectFolder } from "./projectFolder.ts"

const parsed = (text: string | undefined): unknown => Either.getOrUndefined(parseJson(text ?? "{}"))

export const confinement: Confinement = {
  variables: /^(ANTHROPIC_|CLAUDE_CODE_|DISABLE_|BASH_(DEFAULT|MAX)_|MAX_THINKING_TOKENS$|API_TIMEOUT_MS$)/,
  homeVariable: "CLAUDE_CONFIG_DIR",
  settings: {
    file: "settings.json",
    // Allow rules would skip the question that a remote prompt must raise. Its own sandbox cannot start inside ours.
    narrow: (text) =>
      Either.map(decodeJson(JsonObject, text.trim() || "{}"), ({ permissions, ...others }) =>
        JSON.stringify({
          ...others,
          permissions: isObject(permissions) ? { ...permissions, allow: undefined } : permissions,
          sandbox: undefined,
        }),
      ),
  },
  shared: ["CLAUDE.md", "agents", "commands", "hooks", "output-styles", "rules", "skills"],
  modelUrl: (env, settings) =>
    digText(parsed(settings), "env", "ANTHROPIC_BASE_URL") || env.ANTHROPIC_BASE_URL || "https://api.anthropic.com",
  login: {
    file: ".credentials.json",
    // Using a refresh token would log the user out elsewhere. The file also holds the logins of MCP servers.
    lend(text) {
      const login = dig(parsed(text), "claudeAiOauth")
      return JSON.stringify(isObject(login) ? { claudeAiOauth: { ...login, refreshToken: null } } : {})
    },
  },
  session(cwd, sessionId) {
    if (!/^[\w-]+$/.test(sessionId)) return undefined
    const base = join("projects", projectFolder(cwd), sessionId)
    return { transcript: `${base}.jsonl`, folders: [base, join("tasks", sessionId)] }
  },
}
