// Installs what the system tests run. It fetches nothing that is there already.
import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { nodeFolder, packages, toolsFolder } from "./tools.mjs"

/** Debian packages, each with a program that shows it is installed. */
const systemPackages = {
  bubblewrap: "bwrap",
  chromium: "chromium",
  curl: "curl",
  "dbus-x11": "dbus-launch",
  fish: "fish",
  git: "git",
  iproute2: "ip",
  openbox: "openbox",
  "openssh-client": "ssh",
  "openssh-server": "sshd",
  openssl: "openssl",
  socat: "socat",
  systemd: "systemd-analyze",
  tmux: "tmux",
  "x11-utils": "xev",
  xdotool: "xdotool",
  xterm: "xterm",
  xvfb: "Xvfb",
  zenity: "zenity",
  zsh: "zsh",
}

const run = (program, args, options) => execFileSync(program, args, { stdio: ["ignore", 2, 2], ...options })
const has = (program) => spawnSync("sh", ["-c", 'PATH="$PATH:/usr/sbin" command -v "$0"', program]).status === 0

function stop(message) {
  console.error(message)
  process.exit(1)
}

function installSystemPackages() {
  const missing = Object.keys(systemPackages).filter((name) => !has(systemPackages[name]))
  if (missing.length === 0) return
  if (process.getuid() !== 0 || !has("apt-get")) {
    stop(`The system tests need more programs. On Debian:\n  sudo apt-get install ${missing.join(" ")}`)
  }
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" }
  run("apt-get", ["update", "-qq"], { env })
  run("apt-get", ["install", "-y", "-qq", "--no-install-recommends", ...missing], { env })
}

function linkNode() {
  mkdirSync(nodeFolder, { recursive: true })
  rmSync(join(nodeFolder, "node"), { force: true })
  symlinkSync(process.execPath, join(nodeFolder, "node"))
}

function installPackages() {
  const manifest = JSON.stringify({ private: true, dependencies: packages }, null, 2)
  const done = join(toolsFolder, "installed.json")
  if (existsSync(done) && readFileSync(done, "utf8") === manifest) return
  writeFileSync(join(toolsFolder, "package.json"), manifest)
  run("npm", ["install", "--prefix", toolsFolder, "--no-audit", "--no-fund", "--loglevel=error"], { cwd: toolsFolder })
  writeFileSync(done, manifest)
}

linkNode()
installPackages()
installSystemPackages()
