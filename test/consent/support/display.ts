// A virtual screen with a window manager and a session bus, for the real driver. Tests and the benchmark share it.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { eventually, finish } from "../../support/scratch.ts"
import { toolModules } from "../../system/tools.mjs"

const firstLine = async (stream) => (await once(createInterface({ input: stream }), "line"))[0]

/** Puts the pinned @trycua/cua-driver where `acpmux doctor` says to install it. Gives its main file. */
export function installCuaDriver(user) {
  mkdirSync(join(user.acpmuxHome, "driver"))
  symlinkSync(toolModules, join(user.acpmuxHome, "driver", "node_modules"))
  return join(toolModules, "@trycua", "cua-driver", "dist", "index.js")
}

/** Adds the screen to the user's environment. Call `close` when done. */
export async function startDisplay(user) {
  const children = []
  function start(program, args, options = {}) {
    const child = spawn(program, args, { env: user.env, cwd: user.project, ...options })
    children.unshift(child)
    return child
  }
  const xdotool = async (...args) => (await finish(start("xdotool", args))).stdout.trim()

  let number = 100 + (process.pid % 800)
  while (existsSync(`/tmp/.X${number}-lock`) || existsSync(`/tmp/.X11-unix/X${number}`)) number++
  const xvfb = start("Xvfb", [
    `:${number}`,
    "-displayfd",
    "1",
    "-noreset",
    "-nolisten",
    "tcp",
    "-screen",
    "0",
    "1024x768x24",
  ])
  user.env.DISPLAY = `:${await firstLine(xvfb.stdout)}`
  const bus = start("dbus-daemon", ["--session", "--nofork", "--print-address", `--address=unix:dir=${user.root}`])
  user.env.DBUS_SESSION_BUS_ADDRESS = await firstLine(bus.stdout)
  start("openbox", [], { stdio: "ignore" })
  await eventually(() => xdotool("get_num_desktops"))

  /** Starts a program, and waits until its window, named `title`, has the keyboard. */
  async function open(title, program, args) {
    const child = start(program, args)
    await eventually(async () => (await xdotool("getactivewindow", "getwindowname")) === title)
    return child
  }

  /** A window that notes each key event as `{isDown, at}`. */
  async function watchKeys() {
    const xev = await open("keys", "stdbuf", ["-oL", "xev", "-name", "keys", "-event", "keyboard"])
    const events = []
    createInterface({ input: xev.stdout }).on("line", (line) => {
      if (/^Key(Press|Release)/.test(line)) events.push({ isDown: line.startsWith("KeyPress"), at: performance.now() })
    })
    return events
  }

  async function close() {
    for (const child of children) {
      if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit")
    }
  }
  return { open, watchKeys, xdotool, close }
}
