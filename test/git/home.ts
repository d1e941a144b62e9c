import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Layer from "effect/Layer"
import { onTestFinished } from "vitest"
import * as FileSystem from "../../src/layers/FileSystem.ts"
import { homeFrom } from "../../src/layers/Home.ts"
import * as Processes from "../../src/layers/Processes.ts"
import { Home } from "../../src/services/Home.ts"

export function scratchHome() {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "acpmux-git-")))
  onTestFinished(() => rmSync(home, { recursive: true, force: true }))
  const place = Layer.succeed(Home, homeFrom({ HOME: home, PATH: "/usr/bin:/bin" }))
  return { home, layer: Layer.mergeAll(place, Processes.layer, FileSystem.layer) }
}
