import { spawnSync } from "node:child_process"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import manifest from "../../package.json" with { type: "json" }
import { schemaDocument, schemaPath } from "../../scripts/schema.ts"
import { version } from "../../src/domain/version.ts"
import { bin } from "../support/scratch.ts"
import { testUser } from "../support/user.ts"

it("has a current docs/acpmux-schema.json (npm run schema)", () => {
  expect(JSON.parse(readFileSync(schemaPath, "utf8"))).toEqual(schemaDocument())
})

it("reports the package's version", () => {
  expect(version).toBe(manifest.version)
})

it("refuses a Node older than the one that the package asks for", () => {
  const older = `${Number(manifest.engines.node.slice(2)) - 1}.9.0`
  const pretend = `Object.defineProperty(process.versions, "node", { value: "${older}" }); require(process.argv[1])`
  const { status, stderr } = spawnSync(process.execPath, ["-e", pretend, bin, "--help"], { env: testUser().env })
  expect([status, String(stderr)]).toEqual([1, expect.stringContaining("needs Node 26")])
})

it.each([
  ["domain/rule.ts", 'import "../layers/Thing.ts"', 1],
  ["domain/rule.ts", 'import type {\n  Thing,\n} from "../layers/Thing.ts"', 1],
  ["harness/agent.ts", 'await import("node:fs")', 1],
  ["layers/Thing.ts", 'import "../domain/rule.ts"', 0],
])("checks imports: %s with %j exits %i", (file, code, status) => {
  const path = join(testUser().root, "src", file)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, code)
  expect(spawnSync(process.execPath, ["scripts/check-imports.mjs", dirname(dirname(path))]).status).toBe(status)
})
