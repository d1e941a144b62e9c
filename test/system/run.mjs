// Runs the system tests where nothing but loopback exists, so that no real agent can reach a real service.
import { spawnSync } from "node:child_process"
import { fileURLToPath } from "node:url"

const root = fileURLToPath(new URL("../..", import.meta.url))
const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run"]
const options = process.argv.slice(2)

// Anyone but root needs a user namespace, and its capabilities only until loopback is up.
const isRoot = process.getuid() === 0
const enter = isRoot ? ["--net"] : ["--net", "--map-current-user", "--keep-caps"]
const leave = isRoot ? [] : ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
const loopbackUp = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"]

function run(program, ...args) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: "inherit" })
  if (error) console.error(`The system tests need Linux and unshare: ${error.message}`)
  return status ?? 1
}

const isolated = () => run("unshare", ...enter, ...loopbackUp, ...leave, ...vitest, "--project", "system", ...options)
// These start no real agent, and npm needs its registry.
const installs = () => run(...vitest, "--project", "install")

const steps = options.length === 0 ? [isolated, installs] : options[0] === "install" ? [installs] : [isolated]
process.exit(Math.max(...steps.map((step) => step())))
