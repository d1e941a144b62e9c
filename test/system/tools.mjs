// The outside programs of the system tests: their pinned versions, and where install.mjs puts them.
import { homedir } from "node:os"
import { join } from "node:path"

export const packages = {
  "@agentclientprotocol/claude-agent-acp": "0.117.1",
  "@agentclientprotocol/codex-acp": "2.14.1",
  "@anthropic-ai/claude-code": "2.1.358",
  "@openai/codex": "0.177.4",
  "@playwright/mcp": "0.0.88",
  "@trycua/cua-driver": "0.37.0",
  acpx: "0.19.1",
}

/** The agents need a newer Node than acpmux does. */
export const nodeMajor = 24

/** Outside the checkout, so that every clone shares one copy. */
export const toolsFolder = process.env.ACPMUX_TEST_TOOLS || join(homedir(), ".cache", "acpmux-test-tools")
export const toolModules = join(toolsFolder, "node_modules")
export const toolBin = (name) => join(toolModules, ".bin", name)
export const agentNode = join(toolsFolder, "node", "bin", "node")

/** A PATH with these tools first, and none of the user's own. */
export const toolsPath = [join(toolsFolder, "node", "bin"), join(toolModules, ".bin"), "/usr/bin", "/bin"].join(":")
