// Runs the system tests where nothing but loopback exists, so that no real agent can reach a real service.
import { spawnSync } from "node:child_process"
import { fileURLToPath } from "node:url"

const root = fileURLToPath(new URL("../..", import.meta.url))
const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "--project", "system"]

// Anyone but root needs a user namespace, and its capabilities only until loopback is up.
const isRoot = process.getuid() === 0
const enter = isRoot ? ["--net"] : ["--net", "--map-current-user", "--keep-caps"]
const leave = isRoot ? [] : ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
const loopbackUp = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"]

const { status, error } = spawnSync(
  "unshare",
  [...enter, ...loopbackUp, ...leave, ...vitest, ...process.argv.slice(2)],
  { cwd: root, stdio: "inherit" },
)
if (error) console.error(`The system tests need Linux and unshare: ${error.message}`)
process.exit(status ?? 1)
