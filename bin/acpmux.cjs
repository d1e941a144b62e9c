#!/usr/bin/env node
// Runs a bundle through V8's code cache. Saved at exit, it holds every function that a verb ran, unlike Node's own.

// npm only warns of an old Node, and a login over ssh may find another one than a terminal does.
if (Number.parseInt(process.versions.node) < 26) {
  console.error(`error: acpmux needs Node 26 or later, and ${process.execPath} is ${process.version}`)
  process.exit(1)
}

const fs = require("node:fs")
const { join } = require("node:path")
const { pathToFileURL } = require("node:url")
const { Script } = require("node:vm")

const dist = join(__dirname, "..", "dist")
const { small, full } = JSON.parse(fs.readFileSync(join(dist, "bundles.json"), "utf8"))
const verbIn = (word = "") => (/^[a-z][a-z-]*$/.test(word) ? word : "top")
const verb = verbIn(process.argv[2])
// Completion loads the verb that is being typed.
const loaded = verb === "completion" && process.argv.length > 6 ? verbIn(process.argv[5]) : verb
const bundle = small.find(({ verbs }) => verbs.includes(verb) && verbs.includes(loaded))?.file ?? full
const filename = join(dist, "cli", bundle)

// Each verb runs other functions, so each has its own cache. V8 rejects one that was saved under other flags.
const use = `${verb}${process.execArgv.length || ""}`
const caches = join(process.env.XDG_CACHE_HOME || join(require("node:os").homedir(), ".cache"), "acpmux")
const prefix = `${use}.${bundle.split("-")[0]}`
const cache = join(caches, `${use}.${bundle}.${process.version}.${process.arch}`)

const cachedData = fs.existsSync(cache) ? fs.readFileSync(cache) : undefined
const script = new Script(fs.readFileSync(filename, "utf8"), { filename, cachedData })

if (cachedData === undefined || script.cachedDataRejected) {
  // A long run would let go of the code that it started with. The cache counts only under the usual flags.
  const { setFlagsFromString } = require("node:v8")
  setFlagsFromString("--no-flush-bytecode")
  process.once("exit", (code) => {
    if (code !== 0) return
    try {
      setFlagsFromString("--flush-bytecode")
      fs.mkdirSync(caches, { recursive: true, mode: 0o700 })
      for (const old of fs.readdirSync(caches)) if (old.startsWith(prefix)) fs.rmSync(join(caches, old))
      // V8 does not notice a torn cache, so it appears only when whole and on disk.
      fs.writeFileSync(`${cache}.${process.pid}`, script.createCachedData(), { mode: 0o600, flush: true })
      fs.renameSync(`${cache}.${process.pid}`, cache)
    } catch {
      // Without a cache the next start is only slower.
    }
  })
}
script.runInThisContext()(require, pathToFileURL(filename).href)
