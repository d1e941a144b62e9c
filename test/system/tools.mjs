// The outside programs of the system tests: their pinned versions, and where install.mjs puts them.
import { homedir } from "node:os"
import { join } from "node:path"

export const packages = {
  "@agentclientprotocol/claude-agent-acp": "0.119.2",
  "@agentclientprotocol/codex-acp": "2.18.0",
  "@anthropic-ai/claude-code": "2.1.361",
  "@openai/codex": "0.182.0",
  "@playwright/mcp": "0.0.88",
  "@trycua/cua-driver": "0.37.0",
  acpx: "0.28.0",
}

/** Outside the checkout, so that every clone shares one copy. */
export const toolsFolder = process.env.ACPMUX_TEST_TOOLS || join(homedir(), ".cache", "acpmux-test-tools")
export const toolModules = join(toolsFolder, "node_modules")
export const toolBin = (name) => join(toolModules, ".bin", name)

/** Holds a link to the Node that runs the tests. The user's own agents may lie beside the real one. */
export const nodeFolder = join(toolsFolder, "node", "bin")

/** A PATH with these tools first, and none of the user's own. */
export const toolsPath = [nodeFolder, join(toolModules, ".bin"), "/usr/bin", "/bin"].join(":")
