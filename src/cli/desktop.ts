import * as Effect from "effect/Effect"
import { startDesktop } from "../layers/consent/desktop/desktop.ts"
import { findDriver, noDisplay } from "../layers/consent/driver/findDriver.ts"
import { harden } from "../layers/consent/harden.ts"
import * as Machine from "../layers/machine.ts"
import { readConfig } from "../layers/Profile.ts"
import { FileSystem } from "../services/FileSystem.ts"
import { Home } from "../services/Home.ts"
import { printChanges, showPanel } from "./consent/panel.ts"
import { example } from "./support/example.ts"
import { print, tell } from "./support/output.ts"
import { CliError, runVerb } from "./support/runVerb.ts"
import type { Define } from "./verbs.ts"

const host = Effect.fnUntraced(function* (chatsOnly: boolean) {
  yield* harden
  const home = yield* Home
  const config = yield* readConfig(yield* FileSystem, home)
  const driver = yield* findDriver(config)
  if (driver.lacksDisplay) return yield* new CliError({ message: noDisplay })
  const desktop = yield* startDesktop(driver.command, chatsOnly)
  const heading = `Hosting computer use with ${driver.name}`
  const advice =
    config.computerUse === undefined
      ? `Chats get these tools once ${home.directory}/config.json has "computerUse": {}`
      : ""
  if (process.stdin.isTTY && process.stdout.isTTY) return yield* showPanel(desktop, heading, advice)
  if (advice !== "") yield* tell(advice)
  yield* print(heading)
  return yield* printChanges(desktop)
})

export const define: Define = (command) =>
  command
    .description(
      "Host computer use on this screen. Agents' tools run only while this does. On a terminal it shows what is granted and in use, and has keys to grant and revoke.",
    )
    .option("--chats-only", "refuse MCP clients that are not chats of this daemon")
    .addHelpText("after", example("acpmux host join --team acme && acpmux desktop"))
    .action(({ chatsOnly }) => runVerb(Effect.provide(host(chatsOnly === true), Machine.layer), { onSignal: 0 }))
