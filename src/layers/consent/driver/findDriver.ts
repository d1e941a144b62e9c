import { existsSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import * as Effect from "effect/Effect"
import type { Config, Env } from "../../../domain/config.ts"
import { type DriverCommand, DriverFailed } from "../../../domain/helperProtocol.ts"
import { shellQuote } from "../../../domain/text.ts"
import type { ProcessEnv } from "../../../harness/Harness.ts"
import { Home } from "../../../services/Home.ts"
import { Processes } from "../../../services/Processes.ts"
import { isLinux } from "../../system/libc.ts"
import { computerUseFolder } from "../endpoint.ts"

const cuaPackage = "@trycua/cua-driver"
const cuaVersion = "0.37.0"

/** Left to itself, it reports home and turns the desktop's screen reader setting on for good. */
export const cuaSwitches: Env = {
  CUA_DRIVER_RS_DISABLE_A11Y_ADVERTISE: "1",
  CUA_DRIVER_RS_TELEMETRY_ENABLED: "false",
  CUA_TELEMETRY_ENABLED: "false",
  CUA_DRIVER_RS_UPDATE_CHECK: "false",
}

const desktopVariable =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|DISPLAY|XAUTHORITY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS|AT_SPI_BUS_ADDRESS)$/

/** What a program needs to find the desktop. No key or token, and nothing that loads code, such as NODE_OPTIONS. */
export const desktopEnv = (env: ProcessEnv): Env =>
  Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      value !== undefined && desktopVariable.test(name) ? [[name, value]] : [],
    ),
  )

const installFolder = ({ directory }: Home["Type"]): string => join(directory, "driver")

export const cuaInstallCommand = (home: Home["Type"]): string =>
  `npm install --prefix ${shellQuote(installFolder(home))} ${cuaPackage}@${cuaVersion}`

/** In the acpmux home, beside acpmux, on NODE_PATH or among the global packages. Never in the current folder. */
const findCua = (home: Home["Type"]): string | undefined =>
  [
    join(installFolder(home), "node_modules"),
    ...(createRequire(import.meta.url).resolve.paths(cuaPackage) ?? []),
    join(dirname(process.execPath), "..", "lib", "node_modules"),
  ]
    .map((folder) => join(folder, cuaPackage, "dist", "index.js"))
    .find((entry) => existsSync(entry))

interface FoundDriver {
  readonly name: string
  readonly command: DriverCommand
  /** The default driver starts without one, and then fails at each call. */
  readonly lacksDisplay?: boolean
}

export const noDisplay = "DISPLAY is not set. Run acpmux desktop in a terminal on the screen to share."

/** The driver of config.json, or else @trycua/cua-driver. */
export const findDriver = (config: Config): Effect.Effect<FoundDriver, DriverFailed, Home | Processes> =>
  Effect.gen(function* () {
    const home = yield* Home
    const chosen = config.computerUse?.driver
    const env = { ...desktopEnv(home.env), ...cuaSwitches, ...chosen?.env }
    const folder = computerUseFolder(home)
    if (chosen !== undefined) {
      const [name, ...args] = chosen.argv
      const program = yield* (yield* Processes).which(name, env)
      if (program !== undefined) return { name, command: { argv: [program, ...args] as const, env, folder } }
      const message = `the driver ${name} was not found. computerUse.driver.argv must start with a program on PATH, or with a full path.`
      return yield* new DriverFailed({ message })
    }
    const entry = findCua(home)
    if (entry === undefined) {
      return yield* new DriverFailed({ message: `${cuaPackage} is not installed. Run: ${cuaInstallCommand(home)}` })
    }
    return {
      name: cuaPackage,
      lacksDisplay: isLinux && !env.DISPLAY && !env.WAYLAND_DISPLAY,
      command: { argv: [...home.selfArgv, "cua-helper", "driver", entry] as const, env, folder },
    }
  })
