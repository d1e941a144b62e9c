import { spawnSync } from "node:child_process"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import manifest from "../../package.json" with { type: "json" }
import { schemaDocument, schemaPath } from "../../scripts/schema.ts"
import { version } from "../../src/domain/version.ts"
import { testUser } from "../support/user.ts"

it("has a current docs/acpmux-schema.json (npm run schema)", () => {
  expect(JSON.parse(readFileSync(schemaPath, "utf8"))).toEqual(schemaDocument())
})

it("reports the package's version", () => {
  expect(version).toBe(manifest.version)
})

it.each([
  ["domain/rule.ts", "../layers/Thing.ts", 1],
  ["harness/agent.ts", "node:fs", 1],
  ["layers/Thing.ts", "../domain/rule.ts", 0],
])("checks imports: %s importing %s exits %i", (file, specifier, status) => {
  const path = join(testUser().root, "src", file)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, `import "${specifier}"`)
  expect(spawnSync(process.execPath, ["scripts/check-imports.mjs", dirname(dirname(path))]).status).toBe(status)
})
