// The package as a user gets it. npm needs its registry, so these run outside the loopback-only network.
import { execFile } from "node:child_process"
import { cpSync, existsSync, mkdirSync } from "node:fs"
import { dirname, join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import { promisify } from "node:util"
import { expect, onTestFinished, test } from "vitest"
import { scratchUser } from "../../support/scratch.ts"

const checkout = fileURLToPath(new URL("../../..", import.meta.url))
const exec = async (program, args, options) => (await promisify(execFile)(program, args, options)).stdout

// `npm run` exports its settings, the checkout as the prefix among them.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_config_.*prefix$/.test(name)))
const npm = (cwd, ...args) => exec("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline"], { cwd, env })

async function packed(user) {
  const name = (await npm(checkout, "pack", "--pack-destination", user.root)).trim().split("\n").at(-1)
  return [join(user.root, name)]
}

/** A repository of the working tree, so that what is not committed yet is tested too. */
async function gitUrl(user) {
  const cwd = join(user.root, "repository")
  const names = await exec("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: checkout })
  for (const name of names.split("\0").filter((each) => each && existsSync(join(checkout, each)))) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true })
    cpSync(join(checkout, name), join(cwd, name))
  }
  const commit = "git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm all"
  await exec("sh", ["-c", commit], { cwd, env: user.env })
  return ["--install-links", `git+${pathToFileURL(cwd)}`]
}

test.each([
  ["npm pack", packed],
  ["a git URL", gitUrl],
])("installed from %s, acpmux runs its demo", async (_, source) => {
  const user = scratchUser()
  onTestFinished(() => user.dispose(), 60_000)
  const prefix = join(user.home, "npm global")
  await npm(user.home, "install", "--global", "--prefix", prefix, ...(await source(user)))

  const PATH = [join(prefix, "bin"), dirname(process.execPath), user.env.PATH].join(":")
  const acpmux = (...args) => exec("acpmux", args, { cwd: user.project, env: { ...user.env, PATH } })
  expect(await acpmux("demo")).toContain("Already started, and not sent again")
})
